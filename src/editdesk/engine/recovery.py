"""For a run that is over but has lost its record, and perhaps its draft. Nothing is sent."""

from editdesk.agents.marks import Ending
from editdesk.agents.service import explained
from editdesk.engine.run import Run, Steps
from editdesk.errors import EditdeskError, PhaseFailed, Superseded, TurnFailed
from editdesk.git.clone import Publication


async def read_back(run: Run, steps: Steps, ending: Ending, publication: Publication | None) -> Ending:
    """The job's own steps make the record and the draft again, from the turns that the service has."""
    findings: list[str] = []
    failure = None
    # What a published fix has done is in the blog, where its steps would find only new work.
    is_spent = ending.outcome == "published" and run.request.definition.works_by_passage
    try:
        with explained():
            if run.inputs.are_settled and not is_spent:
                findings += (await steps(run)).findings
    except Superseded:
        raise
    except EditdeskError as error:
        failure = error
    is_held = ending.outcome == "held"
    (_, draft) = await run.drafts.read((run.site, run.key))
    # After any other failure, a later attempt may yet get the draft.
    is_hopeless = isinstance(failure, TurnFailed | PhaseFailed)
    if failure and not (draft or is_hopeless or ending.outcome in ("published", "skipped")):
        raise failure
    if draft and draft.is_open and ending.outcome == "published":
        draft = draft.after("publish", publication=publication, findings=())
    elif draft and draft.status == "drafted" and is_held:
        draft = draft.after("edit", findings=(ending.reason,))
    if draft:
        run.recorder.note_draft(run.drafts.folders.write(draft))
    elif failure and ending.outcome != "skipped":
        run.warn(f"The draft cannot be fetched again. {failure}")
    findings = [] if ending.outcome == "published" else findings or [ending.reason] * is_held
    return ending.but(findings=tuple(findings))
