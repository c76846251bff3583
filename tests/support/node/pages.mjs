// Compiles every .mdx file of a folder into a page beside it: node pages.mjs FOLDER [plugins]
// A file that fails is named, and the others are still built. One that runs code gets RAN on its page.
import fs from "node:fs";
import path from "node:path";
import { evaluate } from "@mdx-js/mdx";
import matter from "gray-matter";
import { h } from "preact";
import * as runtime from "preact/jsx-runtime";
import { render } from "preact-render-to-string";
import gfm from "remark-gfm";
import math from "remark-math";

const [folder, plugins] = process.argv.slice(2);
const options = { ...runtime, remarkPlugins: plugins ? [gfm, math] : [] };

for (const name of fs.readdirSync(folder).filter((name) => name.endsWith(".mdx"))) {
  const file = path.join(folder, name);
  globalThis.RAN = 0;
  try {
    const { default: Content } = await evaluate(matter(fs.readFileSync(file, "utf8")).content, options);
    const html = render(h(Content, { components: { Callout: "aside" } }));
    fs.writeFileSync(file.replace(/mdx$/, "html"), html + (globalThis.RAN ? "<script>RAN</script>" : ""));
  } catch (error) {
    console.error(`${name}: ${error.message}`);
    process.exitCode = 1;
  }
}
