"""Whether a flow run still has a process. Each process writes its identity and a heartbeat as labels."""

import socket
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import psutil

from editdesk.history.record import now
from editdesk.runtime.reader import StoredFlowRun

if TYPE_CHECKING:
    from prefect.client.schemas.objects import FlowRun

AnyFlowRun: TypeAlias = "FlowRun | StoredFlowRun"

TAG = "editdesk"
PROCESS, BEAT = "editdesk.process", "editdesk.beat"
SILENCE_SECONDS = 90
"""How long a process on another machine may go without a beat before it counts as dead."""
GRACE_SECONDS = 40
"""After the server was away, live runs need this long to beat again."""


def identity(flow_run: AnyFlowRun) -> str:
    process = psutil.Process()
    return f"{flow_run.run_count} {_machine()} {process.pid} {_birth(process):.2f}"


def life_of(flow_run: AnyFlowRun, *, trust_silence: bool = True) -> Literal["alive", "dead", "unproven"]:
    """Only the process's own machine can be sure. Any other goes by the heartbeat."""
    if flow_run.state_type not in ("RUNNING", "PAUSED", "CANCELLING"):
        return "dead"
    if (is_running := _has_process_here(flow_run)) is not None:
        return "alive" if is_running else "dead"
    return "dead" if trust_silence and _is_silent(flow_run) else "unproven"


def will_go_on(flow_run: AnyFlowRun) -> bool:
    """Whether it has a process, or a worker will give it one without a person's help."""
    is_due = flow_run.state_type in ("SCHEDULED", "PENDING", "RUNNING")
    is_wanted = flow_run.deployment_id is not None and (is_due or flow_run.state_name == "Crashed")
    return is_wanted or life_of(flow_run) != "dead"


def is_given_up(flow_run: "FlowRun") -> bool:
    """A run that merely died is left alone for a while, so that its key can still take over its turn."""
    has_ended = flow_run.state and flow_run.state.is_final() and flow_run.state_name != "Crashed"
    is_gone = bool(has_ended and not _has_process_here(flow_run)) or _is_silent(flow_run)
    return is_gone and not will_go_on(flow_run)


def _process(flow_run: AnyFlowRun) -> list[str]:
    """Machine, process id and birth, unless the label is from before the latest retry."""
    run_count, *process = str(flow_run.labels.get(PROCESS, "-")).split()
    return process if run_count == str(flow_run.run_count) else []


def _is_silent(flow_run: AnyFlowRun) -> bool:
    last_sign: datetime = flow_run.state.timestamp if flow_run.state else now()
    if _process(flow_run):
        last_sign = datetime.fromisoformat(str(flow_run.labels[BEAT]))
    return (now() - last_sign).total_seconds() > SILENCE_SECONDS


def _has_process_here(flow_run: AnyFlowRun) -> bool | None:
    """None if the process is not known to be this machine's."""
    match _process(flow_run):
        case [machine, pid, birth] if machine == _machine():
            try:
                process = psutil.Process(int(pid))
                return process.status() != psutil.STATUS_ZOMBIE and abs(_birth(process) - float(birth)) < 3
            except psutil.Error:
                return False
    return None


def _machine() -> str:
    """Containers can share a host name without sharing process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _birth(process: psutil.Process) -> float:
    """Tells a process from a later one with its id. It counts from boot, since the clock can be set."""
    return process.create_time() - psutil.boot_time()
