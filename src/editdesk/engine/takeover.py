"""The start of every attempt: work out what earlier ones did, and stop what dead ones left working."""

import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

import psutil

from editdesk.agents.conversation import Conversation
from editdesk.agents.marks import ending_of, request_of, run_of
from editdesk.agents.roster import Roster
from editdesk.agents.service import Service, explained
from editdesk.agents.session import Session, current_ones, main_of
from editdesk.engine.batch import Batch, lack_of
from editdesk.engine.fence import Fence
from editdesk.engine.launch import Launch
from editdesk.engine.recorder import Recorder
from editdesk.errors import UsageError
from editdesk.events import Resumed
from editdesk.history.record import Outcome, RunRecord
from editdesk.history.records import Records
from editdesk.policy.config import Config
from editdesk.policy.lockfile import Project
from editdesk.policy.request import Request, generated_key
from editdesk.waiting import poll

_OVERDUE = timedelta(seconds=20)
"""A worker starts a run sooner than that, and no backup is restored so quickly."""


async def notice_earlier_life(service: Service, config: Config, request: Request, launch: Launch) -> None:
    """A restored database starts a run again that was still to come at the time of its backup.

    Such a run is overdue, and only the service knows that it has been paid for.
    """
    is_overdue = request.key is None and launch.is_first and launch.started_at - launch.due > _OVERDUE
    if is_overdue and not lack_of(Project.of(config), service):
        key = generated_key(launch.flow_run_id, launch.due)
        with explained():
            launch.is_first = not await Roster(service, Project.of(config).agent_id, key).has_any(launch.due)


async def adopt(
    batch: Batch, conversation: Conversation, previous: RunRecord | None, *, contested: bool
) -> Request:
    """Hands the key's sessions to the conversation. Returns the request that the run goes on with."""
    if batch.lack:
        stated = previous.request if previous and not other_work(batch, previous.request) else {}
        return Request.of(**stated | batch.request.stated)
    is_recent = contested or (previous is not None and previous.outcome == "running")
    # An attempt that left no trace here, as after the loss of the database, ended before this process began.
    settled_at = time.monotonic() - (0 if is_recent else _age_of_process()) + conversation.service.listing_lag
    sessions = await batch.roster.named(previous.session_ids if previous else ())
    not_before = time.monotonic() if contested else 0.0
    names = set(map(batch.config.site(conversation.site).session_of, batch.request.definition.phases))

    def has_all() -> bool:
        current = current_ones(sessions).values()
        return names <= {one.name for one in current if not (one.gone or one.expired)}

    async def add_unrecorded() -> bool:
        nonlocal not_before
        listed = await batch.roster.of_run(conversation.site, not_before)
        not_before = min(time.monotonic(), settled_at)
        known = {session.id for session in sessions}
        sessions.extend(session for session in listed if session.id not in known)
        sessions.sort(key=lambda session: session.created_at)
        # Nothing is created for a run that has been marked as ended.
        return has_all() or any(ending_of(session.metadata) for session in sessions)

    # A session can exist before its record does, and that goes for verify's and for a replacement too.
    if not (has_all() or await poll(add_unrecorded, settled_at - time.monotonic())):
        await add_unrecorded()
    asked, earlier = batch.request.stated, dict(previous.request if previous else {})
    if other_work(batch, earlier):
        earlier = {}  # That run ended before it had a session.
    if sessions:
        marked = request_of(main_of(sessions).metadata).stated
        if mix_up := other_work(batch, marked):
            raise mix_up
        await conversation.adopt(sessions, settled_at)
        conversation.tell(Resumed(main_of(sessions).id))
        if "note" in earlier and asked.get("note") != earlier["note"]:
            conversation.warn("The run keeps the note that it began with. Use a new key for another.")
            asked["note"] = earlier["note"]
        if asked.pop("topic", marked.get("topic")) != marked.get("topic"):
            conversation.warn("The run keeps the topic that it began with. Use a new key for another.")
        # A topic from the topics file is on the session too, but nobody asked for it.
        unasked = {"topic"} - earlier.keys() if previous else set()
        earlier = {name: value for name, value in marked.items() if name not in unasked}
    elif previous and previous.session_id:
        conversation.warn(f"Session {previous.session_id} was deleted, so the run starts again.")
    return Request.of(**earlier | asked)


def other_work(batch: Batch, earlier: Mapping[str, object]) -> UsageError | None:
    """The error to raise if the key was used for another job or article."""
    was, asked = (
        [str(stated.get(name, "")).lower() for name in ("job", "slug", "draft")]
        for stated in (earlier, batch.request.stated)
    )
    if was == asked:
        return None
    work = " ".join(filter(None, [was[0] or "write", *was[1:]]))
    return UsageError(f"The key {batch.key} belongs to another run ({work}). Use a new key.")


async def stop_orphans(batch: Batch, recorder: Recorder, fence: Fence, others: Sequence[RunRecord]) -> None:
    """We hold the site's lock, so any other run of the site that looks alive has lost its process."""
    site = recorder.record.site
    lock = fence.lock
    working = await batch.roster.working(site, time.monotonic() if lock.contested else 0)
    # A run that was resumed long after it began is not among the recent ones, but it left its lock.
    keys = {lock.displaced_key, *map(_key_of, working), *(r.key for r in others if r.outcome == "running")}
    for key in sorted(filter(None, keys - {batch.key})):
        await fence.confirm()
        reason = f"Its process died, and the run {batch.key} stopped it."
        if await close_run(batch.ports.records, batch.roster, site, key, "failed", reason):
            recorder.warn(f"The run {key} was left unfinished, and has been stopped. Its key can resume it.")


async def close_run(
    records: Records, roster: Roster, site: str, key: str, outcome: Outcome, reason: str
) -> RunRecord | None:
    """Stops the sessions of a run that has no process, and ends its record. The site's lock must be held.

    Returns None if the run had ended and nothing was working.
    """
    record = await records.find(site, key)
    is_open = record is not None and record.outcome == "running"
    recorded = await roster.named(record.session_ids if record and is_open else ())
    sessions = {session.id: session for session in recorded}
    for session in await roster.working(site):
        if _key_of(session) == key and session.id not in sessions:
            await session.refresh()  # The listing serves many sites, and may be old.
            if session.running:
                sessions[session.id] = session
    for session in sessions.values():
        await session.load()
        await session.stop()
    if not (is_open or sessions):
        return None
    if record is None:
        first = min(sessions.values(), key=lambda session: session.created_at)
        request = request_of(first.metadata)
        record = RunRecord(
            key=key, site=site, job=request.job, request=request.stated, started_at=first.created_at
        )
    recorder = Recorder(records, record)
    if record.outcome == "running":
        recorder.note_sessions(list(sessions.values()))
        recorder.fail(outcome, reason)
        await recorder.save()
    return recorder.record


def _key_of(session: Session) -> str:
    return (run_of(session.metadata) or ("", ""))[1]


def _age_of_process() -> float:
    """A second is taken off, since Linux can date the start of a process up to a second too early."""
    return max(0, time.time() - psutil.Process().create_time() - 1)
