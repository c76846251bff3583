"""`editdesk doctor --live`: what it says before it pays, how it is stopped, and its report."""

import asyncio
import contextlib
import itertools
import math
import os
import platform
import signal
import textwrap
import threading
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from editdesk.agents.doctor.assumptions import ASSUMPTIONS, Verdict
from editdesk.agents.doctor.health import Checkup
from editdesk.agents.doctor.probe import BUDGET_CENTS, Probe
from editdesk.agents.service import Json, connect
from editdesk.cli.shared.output import show, tell
from editdesk.history.summary import console_url, dollars
from editdesk.policy.lockfile import Project
from editdesk.policy.models import article_cost
from editdesk.policy.plan import Plan
from editdesk.redaction import one_line

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NOT_TESTED: Verdict = ("warning", "Not tested, since the test ended early.")


async def probe_service(checkup: Checkup, project: Project, plans: Sequence[Plan]) -> bool:
    """Returns whether it was interrupted. Of the sites' models it uses the cheapest."""
    plan = min(plans, key=lambda plan: (article_cost(plan.agent.model) or math.inf, plan.model_inherited))
    async with connect(project.config) as service:
        probe = Probe(service, project, plan, tell)
        spend = f"one session on {probe.agent.model.id}, with a budget of {dollars(BUDGET_CENTS / 100)}"
        show(f"\nThe live test now pays for {spend}. It publishes nothing, and Ctrl-C stops it.", "bold")
        work = asyncio.create_task(probe.run())
        with _cancelled_by_signals(work):
            await asyncio.wait([work])
            await probe.close()
    if not work.cancelled():
        work.result()
    for assumption in ASSUMPTIONS:
        level, detail = probe.verdicts.get(assumption, _NOT_TESTED)
        checkup.report(assumption, level, _without_credentials(detail))
    if session := probe.session:
        show(f"\nThe session is at {console_url(session.id, session.workspace_id)}")
    show("\nFor a bug report, paste this. It holds no key, and nothing of your sites.\n")
    show("\n".join(["```", *map(_without_credentials, _report(probe)), "```"]))
    return work.cancelled()


@contextlib.contextmanager
def _cancelled_by_signals(work: asyncio.Task[None]) -> Iterator[None]:
    """No signal, however often it comes, cuts short the stopping of the session."""
    loop = asyncio.get_running_loop()

    def cancel() -> None:
        if not work.cancelling():
            work.cancel()
        with contextlib.suppress(OSError):  # The terminal may be gone.
            tell("Stopping the session...")

    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    for number in numbers:
        loop.add_signal_handler(number, cancel)
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def _report(probe: Probe) -> Iterator[str]:
    session = probe.session
    versions = (f"{name} {version(name)}" for name in ("editdesk", "anthropic"))
    yield f"{', '.join(versions)}, Python {platform.python_version()} on {platform.system()}"
    yield f"ANTHROPIC_BASE_URL is {'set' if os.environ.get('ANTHROPIC_BASE_URL') else 'not set'}"
    if session:
        cost = dollars(None if session.cents is None else session.cents / 100)
        yield f"{session.id} on {session.agent.model.id}, {session.created_at:%Y-%m-%d %H:%M %Z}, cost {cost}"
    verdicts = {name: probe.verdicts[name] for name in ASSUMPTIONS if name in probe.verdicts}
    yield f"ok: {', '.join(name for name, (level, _) in verdicts.items() if level == 'ok') or 'nothing'}"
    yield from (f"{name} ({level}): {detail}" for name, (level, detail) in verdicts.items() if level != "ok")
    for number, exchange in enumerate(probe.exchanges, start=1):
        kinds = (kind for kind, _ in itertools.groupby(map(_described, exchange.events)))
        yield from textwrap.wrap(
            f"turn {number}: {one_line(' '.join(kinds), 3000)}", 110, subsequent_indent="  "
        )


def _described(event: Json) -> str:
    """Its type, and the kinds of what it holds, but none of its text."""
    blocks = event.get("content") or () if event["type"].endswith("tool_result") else ()
    details = [
        event.get("name"),
        event.get("evaluated_permission"),
        event.get("is_error") and "error",
        (event.get("stop_reason") or {}).get("type"),
        *(block.get("type") for block in blocks),
    ]
    listed = ",".join(dict.fromkeys(filter(None, details)))
    return f"{event['type']}({listed})" if listed else str(event["type"])


def _without_credentials(text: str) -> str:
    """An error may quote the key, and a gateway's key need not look like one."""
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        if len(secret := os.environ.get(name, "")) >= 8:
            text = text.replace(secret, "[redacted]")
    return text.replace("```", "")
