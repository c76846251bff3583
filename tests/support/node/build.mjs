// Builds a blog into a folder: node build.mjs mdx|zenn|markdown BLOG OUTPUT
import fs from "node:fs";
import path from "node:path";
import { createRequire } from "node:module";
import { evaluate } from "@mdx-js/mdx";
import matter from "gray-matter";
import { h } from "preact";
import * as runtime from "preact/jsx-runtime";
import { render } from "preact-render-to-string";

const require = createRequire(import.meta.url);
const [kind, blog, output] = process.argv.slice(2);

async function compiled(content, format) {
  const { default: Content } = await evaluate(content, { ...runtime, format });
  return render(h(Content, { components: { Callout: "aside" } }));
}

const kinds = {
  // Like many Next.js blogs, this one compares dates as text, so a date without quotes sorts wrongly.
  mdx: async (file, { data, content }) => ({
    address: file.replace(/^content\/articles\/(\w+)\/(.*)\.mdx$/, "/$1/articles/$2"),
    order: typeof data.date === "string" ? data.date : "",
    html: await compiled(content, "mdx"),
  }),
  // Like Astro, this one refuses an article that does not fit its schema.
  markdown: async (file, { data, content }) => {
    if (!(data.pubDate instanceof Date) || typeof data.summary !== "string" || !Array.isArray(data.tags)) {
      throw new Error(`${file} does not fit the schema`);
    }
    const address = `/blog/${path.basename(file, ".md")}/`;
    return { address, order: data.pubDate.toISOString(), html: await compiled(content, "md") };
  },
  zenn: async (file, { data, content }) => {
    const slug = path.basename(file, ".md");
    const faults = require("zenn-model").validateArticle({ ...data, slug });
    if (faults.length || data.published !== true) throw new Error(`${file}: ${JSON.stringify(faults)}`);
    // Zenn lists an article without `published_at` by when it arrived.
    const order = new Date(fs.statSync(path.join(blog, file)).mtimeMs).toISOString();
    return { address: `/articles/${slug}`, order, html: await require("zenn-markdown-html").default(content) };
  },
};

function* articlesIn(folder) {
  for (const entry of fs.readdirSync(path.join(blog, folder), { withFileTypes: true })) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== ".git") yield* articlesIn(file);
    else if (/\.mdx?$/.test(file) && entry.name !== "README.md") yield file;
  }
}

const pages = [];
for (const file of articlesIn("")) {
  const page = await kinds[kind](file, matter(fs.readFileSync(path.join(blog, file), "utf8")));
  fs.mkdirSync(path.join(output, page.address), { recursive: true });
  fs.writeFileSync(path.join(output, page.address, "index.html"), `<article>${page.html}</article>`);
  pages.push(page);
}
pages.sort((a, b) => (a.order < b.order) - (a.order > b.order));
fs.writeFileSync(path.join(output, "index.html"), pages.map((page) => `<a href="${page.address}"></a>`).join("\n"));
