"""The text of a message: our mark, the phase's template, any feedback, and the paths to write."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from attrs import asdict, frozen
from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Mark
from editdesk.agents.outputs import FOLDER, Output
from editdesk.agents.uploads import FOLDER as UPLOADS_FOLDER
from editdesk.policy.phases import Phase
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.policy.tools import collapse
from editdesk.redaction import SECRET, one_line, quoted, redact

WAKE_UP = (
    "The session was held up, and can go on now. Do what the last message with files to write asks for, "
    "once. If you have done that already, do nothing more, and answer only: Done."
)
"""Follows a message that the session has not read. It names no file, so that no work is asked for twice."""
_MOST_FINDINGS = 40
_MOUNTED = {
    "guide.md": "the blog's keys, categories and tags, and recent articles as models of voice and form",
    "articles.tsv": "every title with its address; search it to avoid a repeat and to link to the blog",
    "notes.md": "the owner's own notes",
    "article.md": "the article as it was before this revision, in each of its languages",
    "sources.md": "the text of the pages that research read",
}
_TEMPLATES = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@frozen
class Briefing:
    """The variables that a template can use, beside `tools`."""

    site: str
    languages: tuple[str, ...]
    topic: str | None = None
    titles: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    proposal: str = ""
    files: tuple[str, ...] = ()
    today: str = ""
    keys: tuple[str, ...] = ()
    """One line for each front-matter key that the agent writes."""
    tags: tuple[str, ...] = ()
    mounted: tuple[str, ...] = ()
    note: str = ""
    """What the owner wants changed, if the article is being revised."""
    links: tuple[str, ...] = ()
    """The addresses that the owner has given."""


@frozen
class Opening:
    """What a session lacks if it has had no turn."""

    text: str
    mounts: Mapping[str, str]
    """By name, the texts of the files that it is created with."""


@frozen
class Assignment:
    """One round of one phase, however many messages it takes."""

    phase: PhasePlan
    round: int
    text: str
    files: tuple[str, ...]
    """The names to write, without the label that each turn puts before them."""
    categories: Sequence[str] = ()
    basis: Sequence[Output] = ()
    """The earlier files that the work builds on."""
    needs: Sequence[Output] = ()
    """Those of them that the agent must be able to read."""
    passages: tuple[str, ...] | None = None
    """As for a mark."""
    check: Callable[[Sequence[Output], Mark], object] | None = None
    """Takes the place of the phase's own check, where the answer must fit what this message lists."""
    whole_files: tuple[str, ...] = ()
    """For a revision, the files that would stand in for its passages."""
    is_void: bool = False
    """Whether there is nothing to ask for, so that only an answer which is paid for already is wanted."""
    claims: tuple[str, ...] | None = None
    follows: str | None = None
    """As for a mark."""
    opening: Callable[[], Opening] | None = None
    news: Callable[[Evidence], str] | None = None
    """Tells the session what the run's other sessions have read since it was last told."""

    @property
    def inputs(self) -> tuple[str, ...] | None:
        return tuple(output.digest for output in self.basis) if self.phase.definition.judges else None


def instructions(
    phase: PhasePlan, briefing: Briefing, particulars: Iterable[str] = (), findings: Sequence[str] = ()
) -> str:
    template = _compiled(phase.definition, phase.settings.prompt)
    text = template.render(asdict(briefing), tools=collapse(phase.agent.tools)).strip()
    # What follows is outside the template, so that no replacement can lose it.
    text = "\n\n".join([text, *_background(phase, briefing), *particulars])
    if not findings:
        return text
    listed = [f"- {one_line(finding, 600)}" for finding in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        listed.append(f"- ...and {len(findings) - _MOST_FINDINGS} more of the same kinds.")
    return "\n".join([text, "", "Your last version was sent back. Put each of these right:", *listed])


def json_block(entries: Iterable[object]) -> str:
    """The one fenced block of a message, with an entry on each line."""
    return "\n".join(["```json", "[", ",\n".join(map(quoted, entries)), "]", "```"])


def fitting(texts: Iterable[str], room: int) -> tuple[str, ...]:
    """As many of the first texts as a prompt has room for, in characters."""
    kept = []
    for text in texts:
        if (room := room - len(text) - 3) < 0:
            break
        kept.append(text)
    return tuple(kept)


def _background(phase: PhasePlan, briefing: Briefing) -> Iterator[str]:
    if briefing.today:
        yield f"Today is {briefing.today}."
    if "keys" in phase.definition.background and briefing.keys:
        lines = [f"- {line}" for line in briefing.keys]
        yield "\n".join(["The front matter of each file has these keys. editdesk adds the others.", *lines])
    if "tags" in phase.definition.background and briefing.tags:
        yield f"The blog's commonest tags are: {', '.join(briefing.tags)}."
    if briefing.mounted and {"read", "bash"} & set(phase.agent.tools):
        lines = [f"- {UPLOADS_FOLDER}/{name}: {_MOUNTED.get(name, 'material')}" for name in briefing.mounted]
        yield "\n".join(["These files describe the blog. Consult them as you work.", *lines])
    if briefing.links and "web_fetch" in phase.agent.tools:
        # The service fetches only what a message or a search has shown, and a mounted file is neither.
        yield "\n- ".join(
            ["The blog's owner has given these addresses, which you may fetch:", *briefing.links]
        )


def compose(
    mark: Mark, assignment: Assignment, problem: str | None, carried: Sequence[Output], background: str
) -> str:
    parts = [mark.line(), assignment.text, *filter(None, [background])]
    if problem:
        cause = one_line(problem, 1000)
        parts.append(f"The last attempt at this phase failed: {cause} Keep what is good of it.")
    for output in carried:
        content = quoted(redact(output.text))
        parts.append(f"{output.name} is not in this sandbox. Its content, as a JSON string:\n{content}")
    return redact("\n\n".join([*parts, paths_to_write(mark, assignment.files)]))


def paths_to_write(mark: Mark, names: Iterable[str]) -> str:
    paths = "\n".join(f"{FOLDER}/{mark.label}-{name}" for name in names)
    return f"Write each of these files once and whole, under exactly this path:\n{paths}"


def template_problems(plan: Plan) -> Iterator[str]:
    """A template that cannot be rendered must be found before the phases ahead of it are paid for."""
    full = Briefing(
        plan.site, ("ja",), "topic", ("title",), ("category",), ("rule",), "{}", ("file",), note="note"
    )
    for phase in plan.phases.values():
        if phase.settings.prompt is None:
            continue
        where = f"{plan.site}: phases.{phase.name}.prompt"
        if SECRET.search(phase.settings.prompt):
            yield f"{where} holds what looks like an API key. Take it out."
        try:
            for briefing in (full, Briefing(plan.site, ("ja",))):
                instructions(phase, briefing)
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            line = f" (line {error.lineno})" if hasattr(error, "lineno") else ""
            variables = ", ".join([*asdict(full), "tools"])
            yield f"{where} cannot be rendered{line}: {one_line(str(error))}. Its variables are {variables}."


@functools.lru_cache(maxsize=256)
def _compiled(phase: Phase, source: str | None) -> Template:
    return _TEMPLATES.from_string(phase.template if source is None else source)
