"""Research and edit."""

import asyncio
import itertools
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.agents.outputs import Output
from editdesk.blog.layout import Place
from editdesk.engine.run import Run
from editdesk.engine.turns import Edit
from editdesk.engine.work.assignments import assign, assign_repair, assign_revision
from editdesk.engine.work.values import (
    ArticleVersion,
    Judgement,
    OpenSession,
    Repair,
    Research,
    texts_of,
    with_answers,
)
from editdesk.gate.revision_passages import all_passages
from editdesk.gate.topics import compare
from editdesk.policy.handback import Proposal, read_repairs
from editdesk.policy.phases import EDIT, RESEARCH
from editdesk.redaction import one_line
from editdesk.runtime.steps import phase_step


@phase_step(RESEARCH)
async def research(run: Run, session: OpenSession, turned_down: Research | None = None) -> Research:
    round = turned_down.round + 1 if turned_down else 1
    clashes = turned_down.clashes if turned_down else ()
    result = await run.turns.take(assign(session, RESEARCH, round, None, clashes))
    [file] = result.files
    if original := session.brief.original:
        return research_at(original.place, result.value, file)
    researched = await research_from(run, result.value, file, result.round)
    proposal = researched.proposal
    run.recorder.note_proposal(proposal)
    if file.name in result.final:
        return researched
    library = session.brief.library
    allow_similar = run.request.allow_similar
    comparison = await asyncio.to_thread(compare, proposal, library, allow_similar=allow_similar)
    run.warn(*comparison.warnings)
    branch = run.repository.clone and run.repository.clone.branch_named(proposal.slug)
    if branch and not comparison.clashes:
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {branch}. Choose another.")
    return evolve(researched, clashes=tuple(comparison.clashes))


@phase_step(EDIT)
async def edit(run: Run, session: OpenSession, source: Research | Judgement) -> ArticleVersion:
    """Writes the researched article, or rewrites one that was sent back."""
    if isinstance(source, Judgement):
        last = source.version
        assignment = assign(session, EDIT, last.round + 1, last, source.findings, source.fixed)
        assignment = evolve(assignment, text=assignment.text + source.line_note)
    else:
        last = ArticleVersion(source, 0, {}, {})
        assignment = assign(session, EDIT, 1, last)
    files = dict(zip(session.brief.languages, (await run.turns.take(assignment)).files, strict=True))
    version = ArticleVersion(
        last.researched, assignment.round, files, texts_of(files, None), verified=last.verified
    )
    run.recorder.note_texts(version.texts)
    return version


@phase_step(EDIT, "revise")
async def revise(run: Run, session: OpenSession, source: Research | Judgement) -> ArticleVersion:
    """Shows the agent every passage of an article that exists, and takes back those that change."""
    original = session.brief.original
    assert original
    if isinstance(source, Judgement):
        last = source.version
        fixed = source.fixed
        findings = source.findings
    else:
        last = ArticleVersion(source, 0, {}, original.texts)
        fixed = original.texts
        findings = ()
    keys = original.keys.values()
    passages = [p for code, text in last.texts.items() for p in all_passages(code, text, fixed[code], keys)]
    result = await run.turns.take(assign_revision(session, last, passages, findings))
    if result.passages is None:
        files = dict(zip(last.texts, result.files, strict=True))
        texts = texts_of(files, original)
        return ArticleVersion(last.researched, result.round, files, texts, verified=last.verified)
    repairs = (*last.repairs, Repair(result.files[0], tuple(result.value)))
    texts = with_answers(last.texts, result.value)
    run.recorder.note_texts(texts)
    return ArticleVersion(last.researched, last.round + 1, last.files, texts, repairs, verified=last.verified)


@phase_step(EDIT, "repair")
async def repair(run: Run, session: OpenSession, judgement: Judgement) -> ArticleVersion:
    """Asks only for the passages that the findings are in, and puts each answer in its place."""
    last = judgement.version
    round = judgement.version.round + 1
    result = await run.turns.take(
        assign_repair(session, round, judgement.passages, last.sources, last.problem)
    )
    if not result.files:
        return evolve(last, round=round, objections=judgement.findings)
    [file] = result.files
    asked = result.passages or ()
    answers, problem = read_repairs(file.text, asked)
    known = {p.id: p for p in itertools.chain(*judgement.divided.values(), judgement.passages)}
    unjudged = [known[name] for name in asked if name in known and name not in result.final]
    version = last.repaired(file, answers, unjudged)
    if problem := " ".join(filter(None, [problem, version.problem])) or None:
        run.warn(f"{file.name} is sent back. {one_line(problem, 1000)}")
    # The gate will find its own again, but asking verify again would cost a turn.
    taken = {name for one in version.repairs if one.file == file for name in one.ids}
    unanswered = {finding for p in judgement.passages if p.id not in taken for finding in p.findings}
    objections = tuple(finding for finding in judgement.findings if finding in unanswered)
    answered = tuple(finding for p in judgement.passages if p.id in answers for finding in p.findings)
    run.recorder.note_texts(version.texts)
    return evolve(version, round=round, problem=problem, objections=objections, answered=answered)


def next_edit(run: Run, judgement: Judgement) -> Edit | None:
    """None if nothing was found, or the rounds are used up."""
    if not judgement.findings:
        return None
    last = judgement.version
    wanted: Edit = "repair" if judgement.passages else "rewrite"
    may_pay = last.round <= run.settings.revisions
    return run.turns.next_edit(last.round + 1, last.sources, wanted, may_pay=may_pay)


async def research_from(run: Run, proposal: Proposal, file: Output, round: int = 1) -> Research:
    day = run.began_at.astimezone(ZoneInfo(run.settings.timezone)).date()
    slug = (await run.repository.blog()).generator.slug(proposal.slug, day)
    return Research(proposal.but(slug=slug), file, round)


def research_at(place: Place, proposal: Proposal, file: Output | None) -> Research:
    """A revision keeps its place whatever the agent proposes, and its topic is not judged."""
    return Research(proposal.but(slug=place.slug, category=place.category or ""), file)
