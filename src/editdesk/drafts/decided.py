"""What a decision in a run's record means for the draft's files on this machine."""

from editdesk.drafts.folder import Draft
from editdesk.history.record import RunRecord


def is_decided(record: RunRecord) -> bool:
    return record.outcome == "published" or record.review is not None


def closed_by(record: RunRecord | None, draft: Draft) -> Draft:
    """A person undoes a decision by editing draft.json, once the decision has reached that file."""
    if not (record and is_decided(record) and draft.is_open):
        return draft
    is_newer = record.review and record.review.at < draft.changed_at
    if is_newer and record.outcome != "published" and not draft.manifest.shared:
        return draft
    return draft.updated(status="rejected" if record.standing == "revised" else record.standing)
