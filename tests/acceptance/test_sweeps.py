"""Cuts a run at each of its HTTP calls, and mixes faults at random."""

import random
from collections import Counter

import pytest

from editdesk.agents import watch
from tests.support.project import CLEAN_RUN, until

pytestmark = pytest.mark.slow

CALLS = {
    "sessions.list": 2,
    "agents.retrieve": 1,
    "sessions.create": 2,
    "events.stream": 2,
    "events.list": 2,
    "sessions.update": 3,
    "files.upload": 1,
    "files.delete": 1,
    "events.send": 3,
    "files.list": 4,
    "files.download": 4,
    "sessions.archive": 2,
}
EACH_CALL = [(operation, skip) for operation, count in CALLS.items() for skip in range(count)]


@pytest.fixture
def project(project):
    project.configure_site(tools={"add": ["bash"]})
    return project


def test_the_sweep_knows_every_call_of_a_clean_run(project):
    project.configure(service={"listing_lag": 0})

    project.assert_paid_once(project.run())

    assert Counter(call["operation"] for call in project.workspace.calls) == CALLS


@pytest.mark.parametrize("disk", ["kept", "wiped"])
@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("operation", "skip"), EACH_CALL)
def test_kill_9_at_each_call_and_then_the_same_key(project, operation, skip, side, disk):
    project.fault(operation, "hang", skip=skip, after=side == "after")
    process = project.start()
    until(lambda: any("fault" in call for call in project.workspace.calls))
    process.kill()
    if disk == "wiped":
        project.wipe()

    result = project.start().result()

    project.assert_paid_once(result)
    assert result.record["cost_usd"] == 0.36
    assert all(session["archived_at"] for session in project.sessions)
    assert len(list(project.folder.glob("drafts/*/*/draft.json"))) == 1


@pytest.mark.parametrize("seed", range(40))
def test_a_random_mix_of_faults(project, seed, monkeypatch):
    chance, conditions = random.Random(seed), project.conditions
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.5)
    project.configure(service={"listing_lag": 1, "output_wait": 1})
    for lag in ("listing_lag", "queue_lag", "status_lag", "file_lag", "interrupt_lag"):
        setattr(conditions, lag, chance.choice([0, 0, 0.3]))
    conditions.page_size = chance.choice([2, 1000])
    conditions.stream = chance.choice(["normal", "cut", "pings", "replay", "unknown", "broken"])
    for operation, skip in chance.sample(EACH_CALL, 5):
        status = chance.choice([429, 500, 503, 529])
        effect, after = chance.choice(["status", "drop"]), status != 429 and chance.random() < 0.6
        project.fault(operation, effect, skip=skip, status=status, after=after)
    mishaps = {
        phase: chance.choice([None, None, "die", "no_files", "bad_files", "ask"]) for phase in CLEAN_RUN
    }
    for phase, kind in mishaps.items():
        if kind:
            project.mishap(kind, phase)

    expected = [phase for phase, kind in mishaps.items() for _ in range(1 if kind in (None, "ask") else 2)]
    project.assert_paid_once(project.run(), expected)
