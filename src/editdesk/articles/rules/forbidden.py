"""The phrases that a site does not want."""

import re
from collections.abc import Iterator

from editdesk.articles.blog import Blog
from editdesk.articles.rule import Fault, Page, Rule


def _tell(blog: Blog) -> Iterator[str]:
    if phrases := blog.site.gate.forbid:
        yield f"These phrases never appear: {', '.join(phrases)}."


def _check(page: Page) -> Iterator[Fault]:
    for phrase in filter(str.split, page.gate.forbid):
        pattern = re.compile(r"\s+".join(map(re.escape, phrase.split())), re.IGNORECASE)
        for line, _ in page.reading.in_prose(pattern):
            yield Fault(line, f"The site forbids the phrase {phrase!r}. Reword it.")


RULE = Rule("forbidden", _tell, _check)
