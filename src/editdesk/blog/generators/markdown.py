"""Any other blog of Markdown files, such as one made with Astro, Eleventy, Gatsby, Hexo or Zola."""

from functools import cached_property

from editdesk.blog.generators import Generator
from editdesk.markup.dialect import Dialect
from editdesk.markup.templates.liquid import Liquid


class Markdown(Generator):
    def evidence(self) -> str:
        return "Markdown files, with no sign of a generator that editdesk knows"

    @cached_property
    def dialect(self) -> Dialect:
        package = self.clues.package
        templates = Liquid(()) if "@11ty/eleventy" in package else None
        return Dialect(math="remark-math" in package, templates=templates)
