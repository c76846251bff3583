"""Which runs went wrong and have not been made good since."""

from collections.abc import Sequence

from editdesk.history.outline import Outline
from editdesk.policy.jobs import job_named

DAYS = 30
"""How far back a failure is looked for. After that its session's sandbox has expired."""


def open_failures(records: Sequence[Outline]) -> list[Outline]:
    """Newest first. A run that was resumed to its end, or whose draft was decided, is no failure any more."""
    done = sorted((record for record in records if record.is_finished), key=lambda record: record.started_at)
    last_done = {work: r.started_at for r in done for work in (_work(r), (r.site, r.job, None))}
    decided = {record.run for record in records if record.review}

    def is_made_good(record: Outline) -> bool:
        if (record.site, record.request.get("draft")) in decided:
            return True
        # A later article on a topic of the agent's choice does not bring back the work that was paid for.
        is_same_work = _work(record)[-1] or job_named(record.job).works_by_passage or not record.session_id
        return bool(is_same_work) and last_done.get(_work(record), record.started_at) > record.started_at

    found = (r for r in records if r.is_live is False or (r.has_failed and not is_made_good(r)))
    return sorted(found, key=lambda record: record.started_at, reverse=True)


def _work(record: Outline) -> tuple[str, str, object]:
    asked = record.request
    subject = asked.get("topic") or asked.get("slug") or asked.get("draft") or record.topic
    return record.site, record.job, subject
