"""The three phases and the gate. A phase that an earlier attempt has done is read back, not repeated."""

import asyncio
from dataclasses import replace
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.agents.outputs import Output
from editdesk.articles.gate import errors
from editdesk.articles.topics import compare
from editdesk.engine.assignments import assign
from editdesk.engine.manuscripts import Commission, Judgement, Manuscript, OpenSession
from editdesk.engine.run import Run
from editdesk.events import SentBack
from editdesk.policy.handback import Proposal
from editdesk.policy.phases import EDIT, RESEARCH, VERIFY
from editdesk.runtime.steps import phase_step, step


@phase_step(RESEARCH)
async def research(run: Run, session: OpenSession, turned_down: Commission | None = None) -> Commission:
    round = turned_down.round + 1 if turned_down else max(1, run.conversation.round_of(RESEARCH.name))
    clashes = turned_down.clashes if turned_down else ()
    result = await run.retries.result(assign(session, RESEARCH, round, None, clashes))
    commission = await commission_from(run, result.value, result.files[0], round)
    proposal = commission.proposal
    run.recorder.note_proposal(proposal)
    if commission.file.label != list(run.conversation.turns)[-1]:
        return commission  # An earlier attempt let the topic pass, and the writing is paid for.
    library, allow_similar = session.brief.library, run.request.allow_similar
    comparison = await asyncio.to_thread(compare, proposal, library, allow_similar=allow_similar)
    run.recorder.warn(*comparison.warnings)
    branch = run.collection.clone and run.collection.clone.branch_named(proposal.slug)
    if branch and not comparison.clashes:
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {branch}. Choose another.")
    return evolve(commission, clashes=tuple(comparison.clashes))


@phase_step(EDIT)
async def edit(run: Run, session: OpenSession, source: Commission | Judgement) -> Manuscript:
    """Writes the commissioned article, or revises one that was sent back."""
    last = source.manuscript if isinstance(source, Judgement) else Manuscript(source, 0, {})
    findings, note = (source.findings, source.line_note) if isinstance(source, Judgement) else ((), "")
    assignment = assign(session, EDIT, last.round + 1, last, findings)
    assignment = replace(assignment, text=assignment.text + note)
    files = dict(zip(run.settings.languages, (await run.retries.result(assignment)).files, strict=True))
    manuscript = Manuscript(last.commission, assignment.round, files)
    run.recorder.note_texts(manuscript.texts)
    return manuscript


@step("gate")
async def gate(run: Run, session: OpenSession, manuscript: Manuscript) -> Judgement:
    judgement, library = await in_site_form(run, manuscript), session.brief.library
    findings = await run.collection.gate(library.blog.new_articles(judgement.formed), library)
    if not (faults := tuple(map(str, errors(findings)))):
        run.recorder.warn(*map(str, findings[:20]))
        return judgement
    run.conversation.tell(SentBack("the gate", faults))
    shifts = [
        f"{language}.md ({shift:+})"
        for language, text in manuscript.texts.items()
        if (shift := text.count("\n") - judgement.formed.texts[language].count("\n"))
    ]
    note = f"\nThose line numbers count the blog's own front matter. For yours, add: {', '.join(shifts)}."
    return evolve(judgement, findings=faults, line_note=note if shifts else "")


@phase_step(VERIFY)
async def verify(run: Run, session: OpenSession, gated: Judgement) -> Judgement:
    manuscript, conversation = gated.manuscript, run.conversation
    assignment = assign(session, VERIFY, manuscript.round, manuscript)
    if conversation.round_of(EDIT.name) > manuscript.round and not conversation.label_for(assignment):
        return evolve(gated, findings=("An earlier attempt sent this version back.",))
    if objections := (await run.retries.result(assignment)).value:
        conversation.tell(SentBack("verify", objections))
    return evolve(gated, findings=objections)


def needs_revision(run: Run, judgement: Judgement) -> bool:
    # A revision that is paid for already counts, even if `revisions` has been lowered since.
    rounds = max(run.settings.revisions + 1, run.conversation.round_of(EDIT.name))
    return bool(judgement.findings) and judgement.manuscript.round < rounds


async def commission_from(run: Run, proposal: Proposal, file: Output, round: int = 1) -> Commission:
    day = run.conversation.sessions[0].created_at.astimezone(ZoneInfo(run.settings.timezone)).date()
    slug = (await run.collection.blog()).generator.slug(proposal.slug, day)
    return Commission(proposal.model_copy(update={"slug": slug}), file, round)


async def in_site_form(run: Run, manuscript: Manuscript) -> Judgement:
    # The date is the session's, so that every attempt makes the same draft.
    moment = run.conversation.session.created_at
    formed = await run.collection.formed(manuscript.texts, manuscript.commission.place, moment)
    return Judgement(manuscript, formed)
