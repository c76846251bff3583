"""The phases as data. A new phase is one definition in PHASES."""

import functools
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from attrs import evolve, frozen

from editdesk.policy.handback import read_articles, read_proposal, read_verdict

WRITER, JUDGE = "writer", "verify"
"""The names of a run's sessions."""


@functools.cache
def prompt(name: str) -> str:
    return (files("editdesk.policy") / "prompts" / name).read_text(encoding="utf-8")


@frozen
class Phase:
    name: str
    """One lower-case word. It names the phase's table in sites.toml, its task and its files."""
    tools: tuple[str, ...]
    """What the phase gets of its site's tools, unless sites.toml says otherwise."""
    prompt: str
    """The default template, in `prompts/`."""
    outputs: tuple[str, ...]
    """The files that the agent hands back. A name with `{lang}` stands for one file in each language."""
    check: Callable[[Mapping[str, str], Sequence[str]], Any]
    """Reads those files, given the site's categories. It raises TurnFailed if they are not valid."""
    background: tuple[str, ...] = ()
    """What the agent is told about the blog after the template: its `keys`, its `tags`, or both."""
    judges: bool = False
    """Whether the result is a verdict, which holds only for the very text that was judged."""
    session: str = WRITER
    """The session that it runs in by default. Phases in one session share their history and their sandbox."""

    @property
    def template(self) -> str:
        return prompt(self.prompt)

    def files(self, languages: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.format(lang=lang) for name in self.outputs for lang in languages))


RESEARCH = Phase(
    "research", ("text_editor", "web_search"), "research.md", ("proposal.json",), read_proposal, ("tags",)
)
EDIT = Phase("edit", ("text_editor",), "edit.md", ("{lang}.md",), read_articles, ("keys", "tags"))
VERIFY = Phase(
    "verify",
    ("text_editor", "bash"),
    "verify.md",
    ("verdict.json",),
    lambda files, _: read_verdict(files, ()),
    judges=True,
    session=JUDGE,
)
PHASES = (RESEARCH, EDIT, VERIFY)

REPAIR = evolve(EDIT, prompt="repair.md", outputs=("passages.json",), check=lambda *_: None, background=())
"""A turn of edit that hands back passages. A bad answer costs a round and not a retry, so it passes here."""
REVISE = evolve(REPAIR, prompt="revise.md")
"""A turn of edit that is shown all the passages of an article, and hands back those that change."""
