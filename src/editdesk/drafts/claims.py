"""The claims that a reviewer is shown with a draft."""

from attrs import frozen

from editdesk.drafts.draft import Draft
from editdesk.gate.claims.quotations import Searchable
from editdesk.history.claims import ON_VERIFYS_WORD, Entry, entries
from editdesk.history.record import RunRecord


@frozen
class DraftClaims:
    cautions: list[str]
    to_check: list[Entry]
    remarks: list[str]
    settled: list[Entry]

    @classmethod
    def of(cls, draft: Draft, record: RunRecord) -> "DraftClaims":
        """A verdict holds for the very sentence that it was on, and the owner may have changed that since."""
        claims = record.claims
        cautions = [ON_VERIFYS_WORD] * (record.claims_checked_by == "verify")
        if claims and draft.edited_files:
            text = Searchable("\n".join(draft.contents.values()))
            claims = [claim for claim in claims if text.has(claim.text.removesuffix("…"))]
            cautions.append("The draft has been edited since it was verified. Nobody has judged those edits.")
        found = entries(claims)
        to_check, settled = ([one for one in found if one.needs_a_look is look] for look in (True, False))
        return cls(cautions, to_check, record.remarks, settled)
