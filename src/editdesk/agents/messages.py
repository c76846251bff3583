"""The text of a message: our mark, the phase's template, any feedback, and the paths to write."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from editdesk.agents.marks import Mark
from editdesk.agents.outputs import FOLDER, Output
from editdesk.policy.config import Phase
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.policy.tools import collapse
from editdesk.redaction import SECRET, one_line, redact

_MOST_FINDINGS = 40
_TEMPLATES = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@dataclass(frozen=True)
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


def default_template(phase: Phase) -> str:
    return (files("editdesk.agents") / "prompts" / f"{phase}.md").read_text(encoding="utf-8")


def instructions(phase: PhasePlan, briefing: Briefing, findings: Sequence[str] = ()) -> str:
    template = _compiled(phase.name, phase.settings.prompt)
    text = template.render(asdict(briefing), tools=collapse(phase.agent.tools)).strip()
    if not findings:
        return text
    # Outside the template, so that no replacement can lose the reason for the message.
    listed = [f"- {one_line(finding, 600)}" for finding in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        listed.append(f"- ...and {len(findings) - _MOST_FINDINGS} more of the same kinds.")
    return "\n".join([text, "", "Your last version was sent back. Put each of these right:", *listed])


def compose(
    mark: Mark, text: str, names: Sequence[str], problem: str | None, carried: Sequence[Output]
) -> str:
    parts = [mark.line(), text]
    if problem:
        parts.append(
            f"The last attempt at this phase failed: {one_line(problem, 1000)} Keep what is good of it."
        )
    for output in carried:
        quoted = json.dumps(output.text, ensure_ascii=False)
        parts.append(f"{output.name} is not in this sandbox. Its content, as a JSON string:\n{quoted}")
    paths = "\n".join(f"{FOLDER}/{mark.label}-{name}" for name in names)
    parts.append(f"Write each of these files once and whole, under exactly this path:\n{paths}")
    return redact("\n\n".join(parts))


def template_problems(plan: Plan) -> Iterator[str]:
    """A template that cannot be rendered must be found before the phases ahead of it are paid for."""
    full = Briefing(plan.site, ("ja",), "topic", ("title",), ("category",), ("rule",), "{}", ("file",))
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
    return _TEMPLATES.from_string(default_template(phase) if source is None else source)
