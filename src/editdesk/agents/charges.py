"""What our sessions have cost, as the service tells it."""

from datetime import datetime
from typing import Any

import anthropic
from anthropic import omit
from msgspec import structs

from editdesk.agents.marks import PROBE, run_of
from editdesk.agents.service import Json, Service, as_json
from editdesk.agents.transcript import Usage
from editdesk.policy.charge import Charge


async def list_charges(
    service: Service, agent_id: str, since: datetime, until: datetime | None = None, *, archived: bool
) -> list[Charge]:
    """Of the sessions that were created in that time. Those that editdesk did not create are left out."""
    charges = []
    cursor = None
    while True:
        # A month's sessions would take the SDK seconds to turn into its models.
        reply = await service.api.sessions.with_raw_response.list(
            agent_id=agent_id,
            created_at_gte=since,
            created_at_lt=until or omit,
            include_archived=archived,
            limit=100,
            page=cursor or omit,
        )
        page: Any = await reply.json()
        charges += [charge for session in page["data"] if (charge := _charge_of(session))]
        if not (cursor := page.get("next_page")):
            return charges


async def read_again(service: Service, charge: Charge) -> Charge:
    """A session that has been deleted keeps what was last known of it."""
    try:
        return _charge_of(as_json(await service.api.sessions.retrieve(charge.session_id))) or charge
    except anthropic.NotFoundError:
        return structs.replace(charge, is_working=False, is_final=True)


def _charge_of(session: Json) -> Charge | None:
    metadata = session.get("metadata") or {}
    usage = Usage.of(session)
    if not (run := run_of(metadata) or (("", session["id"]) if PROBE in metadata else None)):
        return None
    cents = usage.cents or 0
    is_final = bool(session.get("archived_at"))
    is_working = not is_final and session["status"] in ("running", "rescheduling")
    has_worked = is_final or usage.tokens or (session.get("stats") or {}).get("active_seconds")
    budget = int(session["budget"]["max_list_cost"]["amount"]) if session.get("budget") else 0
    at_most = max(budget, cents) if is_working or (usage.cents is None and has_worked) else cents
    return Charge(
        session["id"],
        run,
        datetime.fromisoformat(session["created_at"]),
        cents,
        at_most,
        is_working,
        is_final,
    )
