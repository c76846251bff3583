"""Verify, of an article and of the repairs in a fix."""

import asyncio

from attrs import evolve

from editdesk.agents.evidence import Evidence
from editdesk.agents.messages import Assignment
from editdesk.engine.run import Run
from editdesk.engine.work.examination import Examination
from editdesk.engine.work.fixes import FixProgress
from editdesk.engine.work.subjects import examine_article, examine_repairs
from editdesk.engine.work.values import Judgement, OpenSession
from editdesk.errors import ModelRefused, OverBudget
from editdesk.events import Repaired, SentBack
from editdesk.gate.claims.confirmation import confirm
from editdesk.gate.claims.sources import Sources
from editdesk.gate.claims.verified import Verified
from editdesk.history.claims import ON_VERIFYS_WORD
from editdesk.policy.phases import VERIFY
from editdesk.runtime.steps import phase_step
from editdesk.tasks.gate import objected_to

_UNVERIFIED = "An earlier attempt sent this version back, or left it unverified."


@phase_step(VERIFY)
async def verify(run: Run, session: OpenSession, gated: Judgement) -> Judgement:
    verified = await _examined(run, session, await examine_article(run, session, gated))
    if verified is None:
        return objected_to(gated, (_UNVERIFIED,))
    run.recorder.note_claims(verified)
    if verified.objections:
        run.tell(SentBack("verify", verified.objections))
    version = evolve(gated.version, verified=verified)
    return objected_to(
        evolve(gated, version=version, holds=(*gated.holds, *verified.holds)), verified.objections
    )


@phase_step(VERIFY)
async def verify_repairs(run: Run, session: OpenSession, progress: FixProgress) -> FixProgress:
    try:
        verified = await _examined(run, session, await examine_repairs(run, session, progress))
    except (ModelRefused, OverBudget) as error:
        # The repairs are paid for, so they are kept for a person to judge.
        cause = "The model refused" if isinstance(error, ModelRefused) else "The run has reached its budget"
        run.warn(f"{cause}, so verify has not judged the agent's repairs.")
        return evolve(progress, is_cut_short=True)
    if verified:
        progress = await asyncio.to_thread(progress.judged, verified)
        run.recorder.note_claims(progress.verified or verified)
        run.recorder.note_passages(progress.tried, progress.fixed, progress.by_code)
        if verified.objections:
            run.tell(SentBack("verify", verified.objections))
            run.tell(Repaired(len(progress.fixed), len(progress.passages)))
    return progress


async def _examined(run: Run, session: OpenSession, examination: Examination) -> Verified | None:
    """Verify gets one more look at the answers that code turns down, since a slip of its own is likelier."""
    verified = evolve(examination.before.on(examination.subject), findings=())
    assignment: Assignment | None = await asyncio.to_thread(examination.assignment)
    while assignment:
        result = await run.turns.take(assignment)
        if not result.files:
            return verified if assignment.follows else None
        verdict, has_claims = result.value
        evidence = Evidence.joined([examination.evidence, run.evidence_for(result.files)])
        sources = Sources(evidence, examination.own_words, session.brief.library.blog, _cuts_pages(session))
        is_last = bool(assignment.follows)
        own = examination.subject.own
        claims, faults = await asyncio.to_thread(confirm, own, verdict.claims, sources, is_last)
        verified = verified.after(verdict, claims)
        if has_claims:
            verified = evolve(verified, checked_by="verify" if sources.hide_pages else "code")
        run.warn(*[ON_VERIFYS_WORD] * (verified.checked_by == "verify"))
        assignment = None if is_last else examination.second_look(result.files[0], faults)
    return verified


def _cuts_pages(session: OpenSession) -> bool:
    return "max_content_tokens" in session.plan.agent.tool_settings.get("web_fetch", {})
