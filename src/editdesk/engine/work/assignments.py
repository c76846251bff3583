"""Turns a phase's definition and what is known of the blog into one assignment for the agent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.agents.marks import Mark
from editdesk.agents.messages import Assignment, Briefing, fitting, instructions, json_block
from editdesk.agents.outputs import Output
from editdesk.blog.guide import categories, key_lines, tags
from editdesk.drafts.originals import Original
from editdesk.engine.work.material import newest_titles
from editdesk.engine.work.values import ArticleVersion, Brief, OpenSession, texts_of
from editdesk.errors import TurnFailed
from editdesk.gate.judge import house_rules
from editdesk.gate.passages import Passage, has_new_stand_in
from editdesk.gate.revision_passages import change_lines
from editdesk.gate.rules import rules
from editdesk.policy.handback import is_category, read_changes
from editdesk.policy.phases import EDIT, REPAIR, REVISE, Phase
from editdesk.policy.plan import PhasePlan
from editdesk.redaction import masked, one_line, unmasked

# How many characters of a prompt each part may take. The rest is in files, so a prompt stays under 6,000.
_ROOM = {"titles": 1500, "categories": 1500, "keys": 1000, "tags": 200}
_ROOM_FOR_HEADINGS = 1500


def assign(
    session: OpenSession,
    phase: Phase,
    round: int,
    last: ArticleVersion | None,
    findings: Sequence[str] = (),
    fixed: Mapping[str, str] | None = None,
) -> Assignment:
    """`last` is the work so far, `fixed` its texts as they were judged, and `findings` what is wrong."""
    brief = session.brief
    planned = session.plan.phases[phase.name]
    particulars = _revision(brief, brief.original) if brief.original else _repairs(last, fixed or {})
    text = instructions(planned, briefing_on(session, last), particulars, findings)
    basis, needs = (last.sources, last.needs) if last else ((), ())
    return Assignment(planned, round, text, phase.files(brief.languages), _allowed(brief), basis, needs)


def briefing_on(session: OpenSession, last: ArticleVersion | None) -> Briefing:
    brief = session.brief
    blog = brief.library.blog
    original = brief.original
    known = _allowed(brief) or [name for name, _ in categories(blog).most_common() if is_category(name)]
    return evolve(
        _briefing(session),
        topic=one_line(original.articles[0].title) if original else brief.topic,
        titles=() if last or original else fitting(newest_titles(brief.library), _ROOM["titles"]),
        categories=fitting(known, _ROOM["categories"]),
        proposal=last.researched.text if last else "",
        files=tuple(file.name for file in last.files.values()) if last else (),
        keys=fitting(map(one_line, key_lines(blog)), _ROOM["keys"]),
        tags=fitting((one_line(tag, 40) for tag, _ in tags(blog).most_common(20)), _ROOM["tags"]),
        note=brief.note,
    )


def assign_repair(
    session: OpenSession,
    round: int,
    passages: Sequence[Passage],
    basis: Sequence[Output] = (),
    problem: str | None = None,
) -> Assignment:
    names = {
        found[1] for p in passages for f in p.findings if p.leeways and (found := re.match(r"\[(.+?)\]", f))
    }
    limits = [f"- [{name}] {rule.repair}" for name, rule in rules().items() if name in names]
    parts = [_listing(passages)]
    if limits:
        parts.insert(0, "\n".join(["A new text is turned down if it changes more than this:", *limits]))
    if problem:
        parts.append(f"Your last answer was sent back. {problem}")
    planned = _turn_of_edit(session, REPAIR)
    text = instructions(planned, _briefing(session, only_local=True), parts)
    return Assignment(
        planned,
        round,
        text,
        REPAIR.outputs,
        basis=basis,
        passages=tuple(p.id for p in passages),
        is_void=not passages,
    )


def assign_revision(
    session: OpenSession, last: ArticleVersion, passages: Sequence[Passage], findings: Sequence[str]
) -> Assignment:
    def check(files: Sequence[Output], _: Mark) -> dict[str, str]:
        answers = read_changes(files[0].name, files[0].text, [passage.id for passage in passages])
        for passage in passages:
            if passage.id in answers and has_new_stand_in(
                passage, unmasked(answers[passage.id], passage.text)
            ):
                raise TurnFailed(
                    f"{passage.id} has a stand-in that it did not have. Each stays in its passage."
                )
        return answers

    planned = _turn_of_edit(session, REVISE)
    researched = last.researched
    briefing = evolve(
        _briefing(session, only_local=True),
        note=session.brief.note,
        proposal=researched.text if researched.file else "",
    )
    text = instructions(planned, briefing, [_listing(passages)], findings)
    round = last.round + 1
    basis = last.sources
    return Assignment(
        planned,
        round,
        text,
        REVISE.outputs,
        (),
        basis,
        researched.needs,
        (),
        check,
        EDIT.files(list(last.texts)),
    )


def reason_for_revising(brief: Brief, original: Original) -> str:
    state = "is published" if original.published else "waits for review"
    return f"This article exists already, and {state}. The blog's owner asks for this change:\n{brief.note}"


def _allowed(brief: Brief) -> Sequence[str]:
    """The only categories that a proposal may have, if there is such a list."""
    return () if brief.original else brief.library.blog.site.gate.values.get("category", ())


def _turn_of_edit(session: OpenSession, definition: Phase) -> PhasePlan:
    """It has the tools and settings of edit, but not the owner's template, which asks for whole files."""
    edit = session.plan.phases[EDIT.name]
    return evolve(edit, definition=definition, settings=edit.settings.model_copy(update={"prompt": None}))


def _listing(passages: Sequence[Passage]) -> str:
    entries = ({"id": p.id, "file": p.file, "text": masked(p.text), "findings": p.findings} for p in passages)
    return json_block(entries)


def _briefing(session: OpenSession, *, only_local: bool = False) -> Briefing:
    blog = session.brief.library.blog
    zone = blog.site.timezone
    today = f"{datetime.now(ZoneInfo(zone)):%Y-%m-%d} ({zone})"
    languages = session.brief.languages
    told = house_rules(blog, only_local=only_local)
    return Briefing(
        session.plan.site, languages, rules=told, today=today, mounted=session.mounted, links=session.links
    )


def _revision(brief: Brief, original: Original) -> Iterator[str]:
    """For research, which is not sent the article's text."""
    yield reason_for_revising(brief, original)
    yield f"Research only what the note asks for. The slug stays {original.place.slug}."
    blocks = original.blog.readings(original.articles[0])[0].document.blocks
    headings = fitting((one_line(block.text) for block in blocks if block.is_heading), _ROOM_FOR_HEADINGS)
    if headings:
        yield "\n- ".join(["The article's headings are:", *headings])


def _repairs(last: ArticleVersion | None, fixed: Mapping[str, str]) -> Iterator[str]:
    """The files in the sandbox still have the passages as they were."""
    written = texts_of(last.files, None) if last else {}
    lines = [line for code, text in fixed.items() for line in change_lines(f"{code}.md", written[code], text)]
    if lines:
        yield "\n".join(["The article is those files with these passages replaced:", *lines])
