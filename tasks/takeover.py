"""The start of every attempt: work out what earlier ones did, and stop what dead ones left working."""

import time
from collections.abc import Sequence
from typing import Literal

import psutil

from editdesk.agents.marks import Ending, request_of, run_of
from editdesk.agents.roster import Roster
from editdesk.agents.service import poll
from editdesk.agents.session import Session
from editdesk.history.record import RunRecord, now
from editdesk.policy.request import Request
from editdesk.tasks.recording import note_sessions
from editdesk.tasks.run import Run


def continue_record(run: Run, previous: RunRecord) -> None:
    """The record goes on from where it was, under this flow run."""
    afresh: dict[str, object] = {
        "outcome": "running",
        "reason": None,
        "ended_at": None,
        "violations": [],
        "findings": [],
    }
    # A run that had ended has given its reservation back.
    afresh |= {} if previous.outcome == "running" else {"budget_usd": None}
    moved = {"flow_run_id": run.record.flow_run_id, "attempts": previous.attempts + 1}
    run.record = previous.model_copy(update=afresh | moved, deep=True)


async def take_over(run: Run, previous: RunRecord | None) -> None:
    contested = bool(run.claim and run.claim.contested)
    if not run.batch.is_first_use_of_key:
        await _adopt(run, previous, contested)
    if not run.conversation.sessions:
        run.record.cost_usd = 0.0
    run.has_taken_over = True
    run.record.request = run.request.model_dump(mode="json", exclude_defaults=True, exclude={"key"})
    await _stop_orphans(run, contested)


async def stop_own_session(run: Run) -> None:
    """Also for an attempt that ends before it has adopted what an earlier one left working."""
    sessions, roster = run.conversation.sessions[-1:], run.batch.roster
    if not (sessions or run.batch.is_first_use_of_key or run.has_taken_over):
        sessions = await recorded_sessions(roster, run.record) or await roster.working(
            run.site, time.monotonic()
        )
    for session in sessions:
        await session.stop()


async def close_dead_run(
    record: RunRecord, sessions: Sequence[Session], outcome: Literal["failed", "cancelled"], reason: str
) -> None:
    for session in sessions:
        await session.load()
        await session.stop()
    note_sessions(record, sessions, {})
    record.outcome, record.reason, record.ended_at = outcome, reason, now()


async def recorded_sessions(roster: Roster, record: RunRecord) -> list[Session]:
    return [session for session_id in record.session_ids if (session := await roster.get(session_id))]


async def _adopt(run: Run, previous: RunRecord | None, contested: bool) -> None:
    roster, died = run.batch.roster, previous is not None and previous.outcome == "running"
    # An attempt that left no trace here, as after the loss of the database, ended before this process began.
    ended_ago = 0 if contested or died else _least_age_of_process()
    settled_at = time.monotonic() - ended_ago + run.batch.service.listing_lag

    sessions = await recorded_sessions(roster, previous) if previous else []
    # A session can exist before its record does, and that goes for a replacement too.
    if not sessions or sessions[-1].gone or sessions[-1].expired:
        known, not_before = {session.id for session in sessions}, time.monotonic() if contested else 0.0

        async def unrecorded() -> list[Session] | None:
            nonlocal not_before
            listed = await roster.of_run(run.site, not_before)
            not_before = min(time.monotonic(), settled_at)
            return [session for session in listed if session.id not in known] or None

        sessions += await poll(unrecorded, settled_at - time.monotonic()) or await unrecorded() or []
    if sessions:
        await run.conversation.adopt(sessions, settled_at=settled_at, seen_by_a_person=not died)
        run.record.started_at = previous.started_at if previous else sessions[0].created_at
        _continue_request(run, request_of(sessions[-1].metadata), topic_is_fixed=True)
        run.update_record()
        run.say(f"resumes session {sessions[-1].id}")
    elif previous:
        _continue_request(run, Request.of(**previous.request), topic_is_fixed=False)
        if previous.session_id:
            run.warn(f"Session {previous.session_id} was deleted, so the run starts again without its cost.")

    await run.fetch_repository()
    if publication := await run.desk.publication(run.key):
        run.earlier_ending = Ending(outcome="published", commit=publication.commit, branch=publication.branch)
    else:
        run.earlier_ending = run.conversation.ending


def _least_age_of_process() -> float:
    """Linux dates a process from a boot time that is cut to whole seconds, so up to a second too early."""
    return max(0, time.time() - psutil.Process().create_time() - 1)


def _continue_request(run: Run, earlier: Request, *, topic_is_fixed: bool) -> None:
    asked = run.request.model_dump(exclude_defaults=True)
    if topic_is_fixed and asked.pop("topic", earlier.topic) != earlier.topic:
        run.warn("The run keeps the topic that it began with. Use a new key for another.")
    run.request = Request.of(**earlier.model_dump(exclude_defaults=True) | asked)


async def _stop_orphans(run: Run, contested: bool) -> None:
    """We hold the site's claim, so any other run of the site that looks alive is not."""
    batch = run.batch
    others = [r for r in await batch.recent_runs(run.site, afresh=contested) if r.key != run.key]
    versions = (other.base.version for other in others if other.session_id)
    run.record.base.previous_version = run.record.base.previous_version or next(versions, None)

    # A run that was resumed long after it began is not among the recent ones, but it left its claim.
    displaced = run.claim.displaced_key if run.claim else None
    if displaced and displaced != run.key and (record := await batch.store.find(run.site, displaced)):
        others.append(record)
    orphans = {record.key: record for record in others if record.outcome == "running"}
    sessions = {key: await recorded_sessions(batch.roster, record) for key, record in orphans.items()}
    for session in await batch.roster.working(run.site, time.monotonic() if contested else 0):
        key = (run_of(session.metadata) or ("", ""))[1]
        if key != run.key and session.id not in [known.id for known in sessions.get(key, [])]:
            await session.refresh()  # The listing serves many sites, and may be old.
            if session.running:
                sessions.setdefault(key, []).append(session)
    for key, found in sessions.items():
        await run.confirm_claim()
        record = orphans.get(key) or await batch.store.find(run.site, key)
        record = record or RunRecord(key=key, site=run.site, started_at=found[0].created_at)
        was_open = record.outcome == "running"
        await close_dead_run(record, found, "failed", f"Its process died, and the run {run.key} stopped it.")
        if was_open:
            await batch.store.save(record)
        run.warn(f"The run {key} was left unfinished, and has been stopped. Its key can still resume it.")
