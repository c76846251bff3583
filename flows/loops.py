"""The two loops that the jobs share."""

from editdesk.engine.run import Run
from editdesk.engine.work.fixes import Mending
from editdesk.engine.work.values import Commission, Judgement, OpenSession
from editdesk.tasks.fix import accept_repairs, has_more_to_ask, repair_passages
from editdesk.tasks.gate import gate
from editdesk.tasks.phases import can_be_repaired, edit, needs_revision, repair, revise, verify


async def edit_and_verify(run: Run, session: OpenSession, commission: Commission) -> Judgement:
    """Until nothing is found, or the rounds are used up."""
    write = revise if session.brief.original else edit
    manuscript = await write(run, session, commission)
    while True:
        gated = await gate(run, session, manuscript)
        judgement = gated if gated.findings else await verify(run, session, gated)
        if not needs_revision(run, judgement):
            return judgement
        next_step = repair if can_be_repaired(run, judgement) else write
        manuscript = await next_step(run, session, judgement)


async def mend(run: Run, session: OpenSession, mending: Mending) -> Mending:
    """Until each passage is mended, or its rounds are used up."""
    while has_more_to_ask(run, mending):
        answer = await repair_passages(run, session, mending)
        mending = await accept_repairs(run, mending, answer)
    return mending
