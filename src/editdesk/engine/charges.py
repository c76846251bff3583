"""The service's own account of the day's or the month's sessions, which outlives any loss of our records.

An archived session can cost no more. Once there are too many for one request, they are noted in
`.editdesk/charges.json` and not asked for again. Every other session is read afresh each time, so the file
is never stale, and it can be deleted.
"""

import contextlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from editdesk.agents.charges import list_charges, read_again
from editdesk.agents.roster import CLOCK_SKEW
from editdesk.agents.service import Service
from editdesk.files import state_folder, write_atomically
from editdesk.policy.charge import Charge

_WORTH_NOTING = 100


class _Noted(msgspec.Struct):
    """Every session that was created from `since` up to `until`, and perhaps some later ones."""

    agent_id: str
    since: datetime
    until: datetime
    charges: list[Charge]
    format: int = 1


async def charges_since(service: Service, agent_id: str, project: Path, since: datetime) -> list[Charge]:
    path = project / ".editdesk" / "charges.json"
    asked_at = datetime.now(UTC)
    noted = _read(path, agent_id, since) or _Noted(agent_id, since, since, [])
    until = noted.until
    fresh = await list_charges(service, agent_id, until, archived=True)
    charges = {charge.session_id: charge for charge in noted.charges if charge.created_at >= since}
    if any(not charge.is_final and charge.created_at < until for charge in charges.values()):
        fresh += await list_charges(service, agent_id, since, until, archived=False)
    listed = {charge.session_id: charge for charge in fresh}
    for charge in list(charges.values()):
        if not (charge.is_final or charge.session_id in listed):
            charges[charge.session_id] = await read_again(service, charge)
    if len(found := list((charges | listed).values())) <= _WORTH_NOTING:
        return found
    # By the service's clock, and with room for a session that its listing does not show yet.
    newest = max(charge.created_at for charge in found)
    complete = min(asked_at, newest) - CLOCK_SKEW - timedelta(seconds=service.listing_lag)
    with contextlib.suppress(OSError):
        state_folder(project)
        write_atomically(path, msgspec.json.encode(_Noted(agent_id, since, complete, found)).decode())
    return found


def _read(path: Path, agent_id: str, since: datetime) -> _Noted | None:
    try:
        noted = msgspec.json.decode(path.read_bytes(), type=_Noted)
    except (OSError, msgspec.DecodeError):
        return None
    is_ours = (noted.format, noted.agent_id) == (1, agent_id)
    return noted if is_ours and noted.since <= since < noted.until else None
