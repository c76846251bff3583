"""Any other blog of Markdown files, such as one made with Astro, Eleventy, Gatsby, Hexo or Zola."""

from editdesk.articles.generators import Generator


class Markdown(Generator):
    def evidence(self) -> str:
        return "Markdown files, with no sign of a generator that editdesk knows"
