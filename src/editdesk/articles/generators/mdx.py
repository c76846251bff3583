"""A blog that compiles its articles as MDX, such as one made with Next.js."""

from editdesk.articles.generators import Generator


class Mdx(Generator):
    priority = 10
    settings_files = r"package\.json"
    compiles_mdx = True
    # Only a tag that closes counts, since `List<String>` is none.
    component = r"<(?:/|(?=[^<>]{1,2000}/>))([A-Z][\w.]{0,99})"

    def evidence(self) -> str | None:
        if self.clues.sample.endswith(".mdx"):
            return "the articles are .mdx files"
        # This library compiles .md files as MDX too.
        is_remote = "next-mdx-remote" in self.clues.texts.get("package.json", "")
        return "package.json names next-mdx-remote" if is_remote else None
