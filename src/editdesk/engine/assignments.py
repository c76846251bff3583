"""Turns a phase's definition and what is known of the blog into one assignment for the agent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from editdesk.agents.messages import Assignment, Briefing, fitting, instructions
from editdesk.agents.outputs import Output
from editdesk.articles.gate import house_rules
from editdesk.articles.guide import categories, key_lines, newest_titles, tags
from editdesk.articles.passages import Passage
from editdesk.engine.manuscripts import Brief, Manuscript, OpenSession
from editdesk.policy.handback import is_category
from editdesk.policy.phases import EDIT, REPAIR, RESEARCH, VERIFY, Phase
from editdesk.redaction import masked, one_line, quoted, redact

# How many characters of a prompt each part may take. The rest is in files, so a prompt stays under 6,000.
_ROOM = {"titles": 1500, "categories": 1500, "keys": 1000, "tags": 200}
_IN_A_REVISION = {
    RESEARCH: "Research only what the note asks for, and say in the proposal what is to change.",
    EDIT: (
        "Write it again with that change. Keep all else word for word, even where it breaks a rule above: "
        "the blog's own markup and escapes, and any stand-in such as [withheld-1]."
    ),
    VERIFY: "Judge whether that was done, and what was changed for it. The rest is not yours to fault.",
}


def assign(
    session: OpenSession, phase: Phase, round: int, last: Manuscript | None, findings: Sequence[str] = ()
) -> Assignment:
    """`last` is the work so far, and `findings` say why it was sent back."""
    brief, planned = session.brief, session.plan.phases[phase.name]
    blog, original = brief.library.blog, brief.original
    allowed = () if original else blog.site.gate.values.get("category", ())
    known = allowed or [name for name, _ in categories(blog).most_common() if is_category(name)]
    keys = key_lines(blog, original.keys if original else None)
    briefing = replace(
        _briefing(session),
        topic=one_line(original.articles[0].title) if original else brief.topic,
        titles=() if last or original else fitting(newest_titles(brief.library), _ROOM["titles"]),
        categories=fitting(known, _ROOM["categories"]),
        proposal=last.commission.text if last else "",
        files=tuple(file.name for file in last.files.values()) if last else (),
        keys=fitting(map(one_line, keys), _ROOM["keys"]),
        tags=fitting((one_line(tag, 40) for tag, _ in tags(blog).most_common(20)), _ROOM["tags"]),
        note=brief.note,
    )
    text = instructions(planned, briefing, [*_revision(brief, phase, last), *_repairs(last)], findings)
    basis, needs = (last.sources, last.needs) if last else ((), ())
    return Assignment(planned, round, text, phase.files(brief.languages), allowed, basis, needs)


def assign_repair(
    session: OpenSession,
    round: int,
    passages: Sequence[Passage],
    basis: Sequence[Output] = (),
    problem: str | None = None,
) -> Assignment:
    """It has the tools and settings of edit, but not the owner's template, which asks for whole files."""
    edit = session.plan.phases[EDIT.name]
    planned = replace(edit, definition=REPAIR, settings=edit.settings.model_copy(update={"prompt": None}))
    listed = [{"id": p.id, "file": p.file, "text": masked(p.text), "findings": p.findings} for p in passages]
    parts = [f"```json\n{quoted(listed, indent=1)}\n```"]
    parts += [f"Your last answer was sent back. {problem}"] if problem else []
    text = instructions(planned, _briefing(session, only_local=True), parts)
    return Assignment(
        planned, round, text, REPAIR.outputs, basis=basis, passages=tuple(p.id for p in passages)
    )


def _briefing(session: OpenSession, *, only_local: bool = False) -> Briefing:
    blog = session.brief.library.blog
    zone = blog.site.timezone
    today = f"{datetime.now(ZoneInfo(zone)):%Y-%m-%d} ({zone})"
    languages, rules = session.brief.languages, house_rules(blog, only_local=only_local)
    return Briefing(session.plan.site, languages, rules=rules, today=today, mounted=session.mounted)


def _revision(brief: Brief, phase: Phase, last: Manuscript | None) -> Iterator[str]:
    if not (original := brief.original):
        return
    state = "is published" if original.published else "waits for review"
    yield f"This article exists already, and {state}. The blog's owner asks for this change:\n{brief.note}"
    yield f"{_IN_A_REVISION[phase]} The slug stays {original.place.slug}."
    for language, text in {} if last and last.files else original.texts.items():
        yield f"Its current text in {language}, as a JSON string:\n{quoted(masked(text))}"


def _repairs(last: Manuscript | None) -> Iterator[str]:
    """The files in the sandbox still have the passages as they were."""
    lines = [
        quoted({"file": passage.file, "was": redact(passage.text), "now": redact(text)})
        for repair in (last.repairs if last else ())
        for passage, text in repair.replacements.items()
    ]
    if lines:
        yield "\n".join(["The article is those files with these passages replaced, in this order:", *lines])
