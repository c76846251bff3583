"""The engine on its ports in memory. The steps here pay for nothing, so no test needs a server."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from editdesk import events
from editdesk.agents.marks import Ending
from editdesk.agents.roster import Roster
from editdesk.errors import Refused, TurnFailed
from editdesk.history.record import RunRecord
from editdesk.locks import decision_lock, site_lock
from editdesk.policy.request import Request
from tests.support import memory
from tests.support.memory import new_launch, new_ports
from tests.support.policy import MINIMAL
from tests.support.toml import merged, to_toml


class Engine:
    def __init__(self, folder):
        self.folder, self.ports, self.heard = folder, new_ports(), []
        self.paid = []
        self.may_finish = asyncio.Event()
        self.may_finish.set()
        self.configure()

    def configure(self, **tables):
        from editdesk.policy.config_file import parse_config

        ids = {"base": {"agent_id": "agent_1", "environment_id": "env_1"}, "service": {"listing_lag": 0}}
        sites = {"sites": {"blog": {}, "second": {}, "third": {}}}
        self.config = parse_config(
            to_toml(merged(merged(MINIMAL, ids | sites), tables)), self.folder / "s.toml"
        )

    async def steps(self, run):
        await run.fence.before_paying()
        self.paid.append(run.site)
        await run.recorder.save()
        await self.may_finish.wait()
        await run.fence.before_pushing()
        return Ending(outcome="drafted")

    def start(self, site="blog", launch=None, steps=None, **asked):
        listen = lambda record, event: self.heard.append(event)  # noqa: E731
        return asyncio.create_task(
            memory.attempt(
                self.config, site, Request(**asked), self.ports, steps or self.steps, launch, listen
            )
        )

    async def working(self, **options):
        """A run that has paid, and does not end until `may_finish` is set."""
        self.may_finish.clear()
        count, task = len(self.paid), self.start(**options)
        await self.until(lambda: len(self.paid) > count)
        return task

    async def until(self, look):
        async with asyncio.timeout(10):
            while not look():
                await asyncio.sleep(0.001)

    async def waits(self, what):
        await self.until(lambda: any(isinstance(e, events.Waiting) and what in e.what for e in self.heard))


@pytest.fixture
def engine(folder, monkeypatch):
    async def none(*_):
        return []

    for listing in ("working", "of_run"):
        monkeypatch.setattr(Roster, listing, none)
    return Engine(folder)


def ago(**duration):
    return datetime.now(UTC) - timedelta(**duration)


async def test_a_run_is_recorded_reported_in_events_and_releases_its_lock(engine):
    record = await engine.start(key="k")

    assert (record.outcome, record.budget_usd, record.cost_usd) == ("drafted", 3, 0)
    assert engine.ports.records.saved == {("blog", "k"): record}
    assert [type(event) for event in engine.heard] == [events.Started, events.Ended]
    assert engine.ports.locks.held == {}


async def test_a_finished_key_is_only_reported_and_a_failed_one_goes_on(engine):
    async def failing(run):
        raise TurnFailed("It died.")

    assert (await engine.start(key="k", steps=failing)).reason == "It died."
    resumed = await engine.start(key="k")

    assert (resumed.outcome, resumed.reason, resumed.attempts) == ("drafted", None, 2)
    assert await engine.start(key="k") == resumed
    assert engine.paid == ["blog"]


@pytest.mark.parametrize(
    ("error", "outcome", "reason"),
    [
        (Refused(["No."]), "refused", "No."),
        (OSError(28, "No space left on device", "drafts/a"), "failed", "drafts/a: No space left on device."),
        (KeyError("slug"), "failed", "Unexpected error: KeyError('slug')."),
    ],
)
async def test_every_error_ends_in_a_record_with_a_reason(engine, error, outcome, reason):
    async def failing(run):
        raise error

    await engine.start(key="k", steps=failing)

    record = engine.ports.records.saved["blog", "k"]
    assert (record.outcome, record.reason[: len(reason)]) == (outcome, reason)


@pytest.mark.parametrize("stop", ["cancelled", "ended"])
@pytest.mark.parametrize("pause", [None, "paused", "suspended"])
async def test_a_stop_from_a_person_ends_the_record_whether_or_not_the_run_is_paused(engine, stop, pause):
    launch = new_launch()
    task = await engine.working(launch=launch)

    launch.set_pause(pause)
    launch.halt(stop)

    assert (await task).outcome == "cancelled"
    assert engine.ports.locks.held == {}


@pytest.mark.parametrize("cause", ["restarting", "outlived", "suspended", "displaced"])
async def test_a_run_that_is_left_to_another_attempt_keeps_its_record_open_and_its_lock(engine, cause):
    launch = new_launch()
    task = await engine.working(launch=launch, key="k")

    if cause == "displaced":
        engine.ports.locks.held.clear()
        await engine.ports.locks.take(site_lock("blog"), "k")
    else:
        (launch.set_pause if cause == "suspended" else launch.halt)(cause)
    engine.may_finish.set()

    assert await task is None
    assert engine.ports.records.saved["blog", "k"].outcome == "running"
    assert await engine.ports.locks.holder(site_lock("blog")) == "k"


async def test_a_paused_run_pays_for_nothing_until_it_is_resumed(engine):
    launch = new_launch(pause="paused")
    task = engine.start(launch=launch)
    await engine.waits("resumed")
    assert engine.paid == []

    launch.set_pause(None)

    assert (await task).outcome == "drafted"


async def test_a_twin_pays_nothing_and_names_the_run_that_is_under_way(engine):
    first = await engine.working(topic="Tea")

    twin = await engine.start(topic="Tea")
    engine.may_finish.set()

    assert (twin.outcome, twin.cost_usd, engine.paid) == ("skipped", 0, ["blog"])
    assert (await first).key in twin.reason
    assert engine.ports.records.saved["blog", twin.key] == twin


@pytest.mark.parametrize(
    ("one", "other"),
    [({}, {"topic": "Tea"}), ({}, {"draft_only": True}), ({"key": "a"}, {}), ({}, {"key": "b"})],
)
async def test_a_run_with_other_parameters_waits_for_its_turn(engine, one, other):
    first = await engine.working(**one)
    second = engine.start(**other)
    await engine.waits("other run")
    assert len(engine.paid) == 1

    engine.may_finish.set()

    assert [(await task).outcome for task in (first, second)] == ["drafted", "drafted"]


@pytest.mark.parametrize(
    ("earlier", "asked_seconds_ago", "outcome"),
    [
        ("drafted", 60, "skipped"),
        ("failed", 60, "skipped"),
        ("cancelled", 60, "drafted"),
        ("drafted", 0, "drafted"),
    ],
)
async def test_a_twin_that_waited_for_a_worker_is_still_a_twin(engine, earlier, asked_seconds_ago, outcome):
    ended = {"outcome": earlier, "ended_at": ago(seconds=30), "session_id": "sesn_1"}
    await engine.ports.records.save(RunRecord(key="1-abcdefgh", site="blog", flow_run_id="abcdefgh", **ended))

    assert (await engine.start(launch=new_launch(due=ago(seconds=asked_seconds_ago)))).outcome == outcome


async def test_a_dead_run_is_no_twin_and_its_record_is_closed(engine):
    await engine.ports.records.save(RunRecord(key="1-abcdefgh", site="blog", flow_run_id="abcdefgh"))
    engine.ports.schedule.over.add("abcdefgh")

    record = await engine.start()

    dead = engine.ports.records.saved["blog", "1-abcdefgh"]
    assert (record.outcome, dead.outcome) == ("drafted", "failed")
    assert record.key in dead.reason


@pytest.mark.parametrize(("hours_late", "has_successor"), [(7, False), (1, True)])
@pytest.mark.parametrize(
    ("launch", "asked", "outcome"),
    [
        ({"is_scheduled": True}, {}, "skipped"),
        ({}, {}, "drafted"),
        ({"is_scheduled": True}, {"topic": "Tea"}, "drafted"),
        ({"is_scheduled": True, "is_first": False}, {}, "drafted"),
    ],
)
async def test_only_a_scheduled_run_is_late(engine, hours_late, has_successor, launch, asked, outcome):
    engine.ports.schedule.successor = has_successor

    record = await engine.start(launch=new_launch(due=ago(hours=hours_late), **launch), **asked)

    assert (record.outcome, len(engine.paid)) == (outcome, outcome == "drafted")


async def test_runs_that_start_together_cannot_overdraw_the_daily_limit(engine, workspace):
    engine.configure(limits={"usd_per_run": 3, "usd_per_day": 7})
    engine.may_finish.clear()
    tasks = [engine.start(site) for site in engine.config.sites]

    refused = await next(asyncio.as_completed(tasks))
    engine.may_finish.set()
    await asyncio.wait(tasks)

    assert (refused.outcome, len(engine.paid)) == ("over_budget", 2)
    assert (await engine.start(refused.site)).outcome == "drafted"  # The others gave back what they had left.


async def test_no_more_sessions_work_at_once_than_the_limit(engine):
    engine.configure(limits={"sessions": 2})
    tasks = [await engine.working(site=site) for site in ("blog", "second")] + [engine.start("third")]
    await engine.waits("one of 2 sessions")
    assert len(engine.paid) == 2

    engine.may_finish.set()

    assert [(await task).outcome for task in tasks] == ["drafted"] * 3
    assert engine.ports.locks.held == {}


async def test_a_resumed_run_waits_for_a_decision_on_its_draft_and_abides_by_it(engine):
    records, locks = engine.ports.records, engine.ports.locks
    await records.save(RunRecord(key="k", site="blog", outcome="failed"))
    await locks.take(decision_lock("blog", "k"))
    task = engine.start(key="k")
    await engine.until(lambda: site_lock("blog") in locks.held)
    await asyncio.sleep(0.02)

    await records.save(RunRecord(key="k", site="blog", outcome="held"))

    assert ((await task).outcome, engine.paid) == ("held", [])
