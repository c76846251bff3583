"""Where a flow's events go: to its log, and to the command that has called it, if one has."""

from contextvars import ContextVar

from prefect.logging import get_run_logger

from editdesk import events
from editdesk.history.record import RunRecord
from editdesk.history.records import Listener
from editdesk.history.summary import headline

LISTENER = ContextVar[Listener]("listener", default=lambda *_: None)
"""A flow's parameters are stored and shown, so a listener cannot be one."""


def logging_to_prefect() -> Listener:
    log = get_run_logger()
    listen = LISTENER.get()

    def log_and_pass_on(record: RunRecord, event: events.Event) -> None:
        if isinstance(event, events.Broke):
            log.error("%s: unexpected error", record.site, exc_info=event.error)
        elif isinstance(event, events.Ended):
            log.info("%s. %s", headline(record), record.reason or "")
        elif line := str(event):
            (log.warning if isinstance(event, events.Warned) else log.info)("%s: %s", record.site, line)
        listen(record, event)

    return log_and_pass_on
