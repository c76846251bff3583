"""The steps that only a draft which is sent back has."""

from contextlib import AbstractAsyncContextManager

from attrs import evolve

from editdesk.agents.evidence import Evidence
from editdesk.agents.marks import Ending
from editdesk.agents.outputs import Output, fetch_outputs
from editdesk.agents.service import explained
from editdesk.drafts.decisions import Decisions
from editdesk.drafts.draft import Draft
from editdesk.drafts.locked import LockedDraft
from editdesk.drafts.originals import drafted_original
from editdesk.engine.run import Run
from editdesk.engine.work.values import Brief, Research
from editdesk.errors import ServiceError, TurnFailed
from editdesk.gate.claims.verified import Verified
from editdesk.policy.handback import Proposal
from editdesk.policy.phases import RESEARCH
from editdesk.runtime.steps import step
from editdesk.tasks.delivery import held
from editdesk.tasks.phases import research_at


def returned_draft(run: Run) -> AbstractAsyncContextManager[LockedDraft]:
    decisions = Decisions(run.drafts, lambda _, event: run.recorder.tell(event))
    return decisions.sending_back(f"{run.site}/{run.request.draft}", run.key)


@step("claims")
async def recall_claims(run: Run, brief: Brief, draft: Draft) -> Brief:
    """Verify judges only what the revision changes, and the reviewer must still see the rest."""
    record = await run.batch.ports.records.find(*draft.run)
    claims = {claim.id: claim for claim in record.claims} if record else {}
    verified = Verified(claims, remarks=tuple(record.remarks) if record else ())
    return evolve(brief, verified=verified, is_edited=bool(draft.edited_files))


@step("original")
async def read_draft(run: Run, brief: Brief, draft: Draft) -> Brief:
    return evolve(brief, topic=draft.topic, original=await drafted_original(run.repository, draft))


@step("research")
async def recall_research(run: Run, draft: Draft) -> Research:
    """Reads the proposal and the evidence of the run that did the research, whose session is archived."""
    try:
        with explained():
            file, evidence = await _research_of(run, *draft.run)
        researched = research_at(draft.place, RESEARCH.check({file.name: file.text}, ()), file)
        return evolve(researched, evidence=evidence)
    except (ServiceError, TurnFailed) as error:
        run.warn(f"The agent has the draft, but not the research behind it. {error}")
    title = draft.title
    proposal = Proposal.model_construct(title=title, description=title, slug="", category="", sources=())
    return research_at(draft.place, proposal, None)


@step("replacement")
async def replace_draft(run: Run, returned: LockedDraft, new: Draft) -> Ending:
    """A draft that had passed does not give way to a revision that has not."""
    before = returned.draft
    findings = new.findings
    if findings and before.status == "drafted":
        run.drafts.folders.write(new.after("reject"))
        waits = f"{before.name} still waits, and another note would start another revision."
        return held(findings, f"{waits} This one, in {new.folder}, has findings. ")
    old, new = await returned.give_way_to(new)
    run.recorder.note_draft(new)
    if old.text_id != before.text_id:
        run.warn(f"The draft was edited while it was being revised. Those edits are in {old.folder}.")
    return held(findings) if findings else Ending(outcome="drafted")


async def _research_of(run: Run, site: str, key: str) -> tuple[Output, tuple[Evidence, ...]]:
    """A draft may have been sent back before, so the records are followed to the first."""
    while record := await run.batch.ports.records.find(site, key):
        if turn := next((turn for turn in reversed(record.phases) if turn.name == RESEARCH.name), None):
            names = [f"{turn.name}-{turn.turn}-{name}" for name in RESEARCH.outputs]
            [file] = await fetch_outputs(run.batch.connection.service, turn.session_id, names, 0)
            sessions = await run.batch.roster.named(record.session_ids)
            for session in sessions:
                await session.load()
            return file, tuple(turn.evidence for s in sessions for turn in s.transcript.turns.values())
        if not (key := str(record.request.get("draft", ""))):
            break
    raise TurnFailed("The record of the run that wrote it is lost.")
