"""Reads a schedule as Prefect does."""

import functools
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from editdesk.runtime.undocumented.cron import load_croniter

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ADVICE = 'write minute, hour, day, month and weekday, as in "40 7 * * *"'


@functools.lru_cache(maxsize=4096)
def checked_cron(value: str) -> str:
    fields = _ALIASES.get(value.strip().lower(), value).split()
    # Prefect would read a sixth field as seconds, and could start a paid run every second.
    if len(fields) != 5:
        raise ValueError(f"a cron expression has five fields; {_ADVICE}")
    expression = " ".join(fields)
    croniter = load_croniter()
    if not croniter.is_valid(expression) or any(field.casefold() in ("r", "h") for field in fields):
        last = re.fullmatch(r"([0-7])[lL]", fields[4])
        advice = f"write L{last[1]} for the last such weekday of a month" if last else _ADVICE
        raise ValueError(f"Prefect does not accept this cron expression; {advice}")
    try:
        croniter(expression, datetime.now(UTC)).get_next()
    except ValueError as error:
        raise ValueError(f"this cron expression never fires; {_ADVICE}") from error
    return expression


def next_firing(cron: str, zone: ZoneInfo, after: datetime, *, day_or: bool = True) -> datetime | None:
    """None if the clocks change within a day of it or of `after`, where only Prefect knows the answer."""
    local = after.astimezone(zone)
    wall: datetime = load_croniter()(cron, local.replace(tzinfo=None), day_or=day_or).get_next(datetime)
    firing = wall.replace(tzinfo=zone)
    day = timedelta(days=1)
    is_plain = all((moment - day).utcoffset() == (moment + day).utcoffset() for moment in (local, firing))
    return firing if is_plain else None
