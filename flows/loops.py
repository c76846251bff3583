"""The two loops that the jobs share."""

from editdesk.engine.run import Run
from editdesk.engine.work.fixes import FixProgress
from editdesk.engine.work.values import Judgement, OpenSession, Research
from editdesk.tasks.fix import accept_repairs, has_more_to_ask, is_time_to_verify, repair_passages
from editdesk.tasks.gate import gate
from editdesk.tasks.phases import edit, next_edit, repair, revise
from editdesk.tasks.verify import verify, verify_repairs


async def edit_and_verify(run: Run, session: OpenSession, researched: Research) -> Judgement:
    """Until nothing is found, or the rounds are used up."""
    write = revise if session.brief.original else edit
    version = await write(run, session, researched)
    while True:
        gated = await gate(run, session, version)
        judgement = gated if gated.findings else await verify(run, session, gated)
        if not (kind := next_edit(run, judgement)):
            return judgement
        version = await (repair if kind == "repair" else write)(run, session, judgement)


async def repair_all(run: Run, session: OpenSession, progress: FixProgress) -> FixProgress:
    """Until each passage is fixed and verified, or its rounds are used up."""
    while has_more_to_ask(run, progress):
        answer = await repair_passages(run, session, progress)
        progress = await accept_repairs(run, progress, answer)
        if is_time_to_verify(run, progress):
            progress = await verify_repairs(run, session, progress)
    return progress
