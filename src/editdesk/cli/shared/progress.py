"""Live progress: a table that redraws on a terminal, and a line for each change anywhere else."""

import contextlib
import time

from rich.live import Live
from rich.table import Table
from rich.text import Text

from editdesk import events
from editdesk.cli.shared.output import messages, tell
from editdesk.history.record import RunRecord
from editdesk.history.summary import dollars
from editdesk.redaction import one_line

_MOST_ROWS = 20


class Progress:
    def __init__(self) -> None:
        self.records: dict[str, RunRecord] = {}
        self._doing: dict[str, str] = {}
        self._started_at: dict[str, float] = {}

    def listen(self, record: RunRecord, event: events.Event) -> None:
        site = record.site
        self.records[site] = record
        self._started_at.setdefault(site, time.monotonic())
        if isinstance(event, events.Ended | events.Amended):
            self._doing.pop(site, None)
        elif str(event) and not isinstance(event, events.AgentActed | events.Warned):
            self._doing[site] = str(event)
            if not messages.is_terminal or isinstance(event, events.Started | events.SentBack):
                tell("  ".join(self._cells(site)))

    def shown(self) -> contextlib.AbstractContextManager[object]:
        live = Live(console=messages, get_renderable=self._table, transient=True, redirect_stdout=False)
        return live if messages.is_terminal else contextlib.nullcontext()

    def _cells(self, site: str) -> list[str]:
        minutes, seconds = divmod(int(time.monotonic() - self._started_at[site]), 60)
        record = self.records[site]
        # The run's cost is unknown during a session's first turn, but that of the earlier turns is not.
        cost = record.cost_usd or sum(turn.cost_usd or 0 for turn in record.phases)
        spent = dollars(cost) if cost else "$-.--"
        return [site, f"{minutes}:{seconds:02}", spent, one_line(self._doing.get(site, ""))]

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        sites = list(self._doing)
        for site in sites[:_MOST_ROWS]:
            table.add_row(*map(Text, self._cells(site)))
        if len(sites) > _MOST_ROWS:
            table.add_row(f"and {len(sites) - _MOST_ROWS} more")
        return table
