"""Tells a person, through Apprise, about a run that needs one."""

import asyncio
import logging
import os
import threading

from editdesk.history.record import RunRecord
from editdesk.history.summary import headline, next_step, trouble
from editdesk.policy.config import Config
from editdesk.redaction import one_line, redact

_SECONDS = 20
# Apprise's debug lines quote the URL, which is a secret.
logging.getLogger("apprise").setLevel(logging.CRITICAL)


async def notify_of(config: Config, record: RunRecord) -> str | None:
    if not (record.has_failed or record.outcome == "held" or record.is_live is False):
        return None
    title = headline(record) + ", not live" * (record.is_live is False)
    return await notify(config, title, "\n".join(filter(None, [trouble(record), next_step(record)])))


async def notify(config: Config, title: str, body: str) -> str | None:
    """Never raises. Returns what went wrong, if anything did."""
    if config.notify is None:
        return None
    variable = config.notify.url_env
    if not (urls := os.environ.get(variable, "").split()):
        return f"Nobody was notified, because {variable} (notify.url_env) is not set."
    delivered = []

    def send() -> None:
        import apprise

        text = _harmless(f"{title}\n{body}")
        heading = _harmless(one_line(f"editdesk: {title}", 250))
        channels = apprise.Apprise(list(urls))
        plain = apprise.NotifyFormat.TEXT
        delivered.append(bool(channels.notify(text, heading, body_format=plain)))

    # It is a daemon thread, so that a notification that hangs cannot keep the process from ending.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    await asyncio.to_thread(sender.join, _SECONDS)
    return None if any(delivered) else f"The notification failed. Check the Apprise URL in {variable}."


def _harmless(text: str) -> str:
    """A word joiner after each `@` keeps the agent's text from mentioning a whole channel."""
    return redact(text).replace("@", "@\u2060")
