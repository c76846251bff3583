"""The state of a flow run, as it follows from the records of its sites."""

from collections import Counter
from collections.abc import Sequence

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed

from editdesk.history.record import RunRecord
from editdesk.history.summary import account
from editdesk.redaction import one_line

LONGEST_MESSAGE = 2000
_NAMES = {"held": "Held", "skipped": "Skipped", "over_budget": "OverBudget", "refused": "Refused"}
_SITES_TOLD_OF = 5


def state_of(records: Sequence[RunRecord | None], *, was_cancelled: bool = False) -> State:
    """None stands for a site that was left to another attempt."""
    standings = Counter(record.standing if record else "not run here" for record in records)
    ran = [record for record in records if record]
    if len(records) == 1 and ran:
        name = "NotLive" if ran[0].is_live is False else _NAMES.get(ran[0].standing)
        message = account(ran[0])
    else:
        counts = ", ".join(f"{count} {standing.replace('_', ' ')}" for standing, count in standings.items())
        told = map(account, sorted(ran, key=_urgency)[:_SITES_TOLD_OF])
        name = None
        message = f"{counts}. `editdesk status` lists all that needs you. {' '.join(told)}"
    message = one_line(message, LONGEST_MESSAGE)
    if was_cancelled:
        return Cancelled(message=message)
    if any(record.has_failed for record in ran):
        return Failed(name=name, message=message)
    state = Cancelled if standings.keys() & {"cancelled", "not run here"} else Completed
    return state(name=name, message=message)


def _urgency(record: RunRecord) -> tuple[bool, float]:
    """Trouble comes first, and then the latest news."""
    has_trouble = record.is_live is False or (record.exit_status and not record.review)
    return not has_trouble, -record.updated_at.timestamp()
