"""A blog that compiles its articles as MDX, such as one made with Next.js."""

from editdesk.blog.generators import Generator
from editdesk.markup.dialect import Dialect


class Mdx(Generator):
    priority = 10
    settings_files = r"package\.json"

    def evidence(self) -> str | None:
        if self.clues.sample.endswith(".mdx"):
            return "the articles are .mdx files"
        # This library compiles .md files as MDX too.
        return "package.json names next-mdx-remote" if "next-mdx-remote" in self.clues.package else None

    def dialects(self, *, is_mdx: bool, is_new: bool) -> tuple[Dialect, ...]:
        return super().dialects(is_mdx=True, is_new=is_new)
