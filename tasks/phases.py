"""The three phases. A phase that an earlier attempt has done is read back, not repeated."""

import asyncio
import contextlib
import itertools
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.agents.messages import Assignment
from editdesk.agents.outputs import Output
from editdesk.agents.turns import result_of
from editdesk.blog.layout import Place
from editdesk.engine.run import Run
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
from editdesk.errors import PhaseFailed, TurnFailed
from editdesk.events import SentBack
from editdesk.gate.revision_passages import all_passages
from editdesk.gate.topics import compare
from editdesk.policy.handback import Proposal, read_repairs
from editdesk.policy.phases import EDIT, RESEARCH, VERIFY
from editdesk.redaction import one_line
from editdesk.runtime.steps import phase_step
from editdesk.tasks.gate import objected_to


@phase_step(RESEARCH)
async def research(run: Run, session: OpenSession, turned_down: Research | None = None) -> Research:
    round = turned_down.round + 1 if turned_down else max(1, run.conversation.round_of(RESEARCH.name))
    clashes = turned_down.clashes if turned_down else ()
    result = await run.turns.result(assign(session, RESEARCH, round, None, clashes))
    [file] = result.files
    if original := session.brief.original:
        return research_at(original.place, result.value, file)
    researched = await research_from(run, result.value, file, round)
    proposal = researched.proposal
    run.recorder.note_proposal(proposal)
    if file.label != list(run.conversation.turns)[-1]:
        return researched  # An earlier attempt let the topic pass, and the writing is paid for.
    library, allow_similar = session.brief.library, run.request.allow_similar
    comparison = await asyncio.to_thread(compare, proposal, library, allow_similar=allow_similar)
    run.recorder.warn(*comparison.warnings)
    branch = run.repository.clone and run.repository.clone.branch_named(proposal.slug)
    if branch and not comparison.clashes:
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {branch}. Choose another.")
    return evolve(researched, clashes=tuple(comparison.clashes))


@phase_step(EDIT)
async def edit(run: Run, session: OpenSession, source: Research | Judgement) -> ArticleVersion:
    """Writes the researched article, or rewrites one that was sent back."""
    last = source.version if isinstance(source, Judgement) else ArticleVersion(source, 0, {}, {})
    if isinstance(source, Judgement):
        assignment = assign(session, EDIT, last.round + 1, last, source.findings, source.fixed)
        assignment = evolve(assignment, text=assignment.text + source.line_note)
    else:
        assignment = assign(session, EDIT, 1, last)
    files = dict(zip(session.brief.languages, (await run.turns.result(assignment)).files, strict=True))
    version = ArticleVersion(last.researched, assignment.round, files, texts_of(files, None))
    run.recorder.note_texts(version.texts)
    return version


@phase_step(EDIT, "revise")
async def revise(run: Run, session: OpenSession, source: Research | Judgement) -> ArticleVersion:
    """Shows the agent every passage of an article that exists, and takes back those that change."""
    original = session.brief.original
    assert original
    if isinstance(source, Judgement):
        last, fixed, findings = source.version, source.fixed, source.findings
    else:
        last, fixed, findings = ArticleVersion(source, 0, {}, original.texts), original.texts, ()
    if files := await _written_whole(run, session, last):
        return ArticleVersion(last.researched, last.round + 1, files, texts_of(files, original))
    keys = original.keys.values()
    passages = [p for code, text in last.texts.items() for p in all_passages(code, text, fixed[code], keys)]
    result = await run.turns.result(assign_revision(session, last, passages, findings))
    repairs = (*last.repairs, Repair(result.files[0], tuple(result.value)))
    texts = with_answers(last.texts, result.value)
    run.recorder.note_texts(texts)
    return ArticleVersion(last.researched, last.round + 1, last.files, texts, repairs)


@phase_step(EDIT, "repair")
async def repair(run: Run, session: OpenSession, judgement: Judgement) -> ArticleVersion:
    """Asks only for the passages that the findings are in, and puts each answer in its place."""
    last, round = judgement.version, judgement.version.round + 1
    mark = run.conversation.mark_for(EDIT.name, round, last.sources)
    asked = mark.passages if mark and mark.passages else tuple(p.id for p in judgement.passages)
    known = {p.id: p for p in itertools.chain(*judgement.divided.values(), judgement.passages)}
    passages = [known[name] for name in asked if name in known]
    [file] = (
        await run.turns.result(assign_repair(session, round, passages, last.sources, last.problem))
    ).files
    answers, problem = read_repairs(file.text, asked)
    unjudged = [p for p in passages if not run.conversation.has_moved_on(file.label, p.id)]
    version = last.repaired(file, answers, unjudged)
    if problem := " ".join(filter(None, [problem, version.problem])) or None:
        run.recorder.warn(f"{file.name} is sent back. {one_line(problem, 1000)}")
    # The gate will find its own again, but asking verify again would cost a turn.
    taken = {name for one in version.repairs if one.file == file for name in one.ids}
    unanswered = {finding for p in judgement.passages if p.id not in taken for finding in p.findings}
    objections = tuple(finding for finding in judgement.findings if finding in unanswered)
    answered = tuple(finding for p in judgement.passages if p.id in answers for finding in p.findings)
    run.recorder.note_texts(version.texts)
    return evolve(version, round=round, problem=problem, objections=objections, answered=answered)


@phase_step(VERIFY)
async def verify(run: Run, session: OpenSession, gated: Judgement) -> Judgement:
    version, conversation = gated.version, run.conversation
    assignment = assign(session, VERIFY, version.round, version, (), gated.fixed)
    if conversation.round_of(EDIT.name) > version.round and not conversation.label_for(assignment):
        return evolve(gated, findings=("An earlier attempt sent this version back.",))
    if objections := (await run.turns.result(assignment)).value:
        conversation.tell(SentBack("verify", objections))
    return objected_to(gated, objections)


def needs_revision(run: Run, judgement: Judgement) -> bool:
    # A revision that is paid for already counts, even if `revisions` has been lowered since.
    rounds = max(run.settings.revisions + 1, run.conversation.round_of(EDIT.name))
    return bool(judgement.findings) and judgement.version.round < rounds


def can_be_repaired(run: Run, judgement: Judgement) -> bool:
    """A round that an earlier attempt has begun stays of the kind that it was."""
    version = judgement.version
    mark = run.conversation.mark_for(EDIT.name, version.round + 1, version.sources)
    return bool(mark.passages if mark else judgement.passages)


async def research_from(run: Run, proposal: Proposal, file: Output, round: int = 1) -> Research:
    day = run.conversation.sessions[0].created_at.astimezone(ZoneInfo(run.settings.timezone)).date()
    slug = (await run.repository.blog()).generator.slug(proposal.slug, day)
    return Research(proposal.model_copy(update={"slug": slug}), file, round)


def research_at(place: Place, proposal: Proposal, file: Output | None) -> Research:
    """A revision keeps its place whatever the agent proposes, and its topic is not judged."""
    return Research(proposal.model_copy(update={"slug": place.slug, "category": place.category or ""}), file)


async def _written_whole(run: Run, session: OpenSession, last: ArticleVersion) -> dict[str, Output]:
    """A live session may hold a revision that an earlier release asked for as whole files, and paid for."""
    mark, languages = run.conversation.mark_for(EDIT.name, last.round + 1, last.sources), list(last.texts)
    if mark and mark.passages is None:
        assignment = Assignment(session.plan.phases[EDIT.name], mark.round, "", EDIT.files(languages))
        with contextlib.suppress(TurnFailed, PhaseFailed):
            result = await result_of(run.conversation, mark.label, assignment, was_reported=True)
            return dict(zip(languages, result.files, strict=True))
    return {}
