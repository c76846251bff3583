"""The daily and monthly limits, when the service knows more than the records."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from editdesk.agents.service import connect
from editdesk.engine.charges import charges_since
from editdesk.policy.config_file import load_config
from tests.support.project import cli


@pytest.fixture
def ports():
    return "memory"


def outcome(project, key, **limits):
    project.configure(limits=limits)
    return project.run("--topic", f"Subject {key * 9}", key=key).record


def other_session(project, cents=None, *, archived=True, ours=True, **age):
    """One that has no record."""
    [environment] = project.workspace.environments
    metadata = {"editdesk_site": "gone", "editdesk_key": str(len(project.writers))} if ours else {}
    budget = {"type": "limit", "max_list_cost": {"amount": "300", "currency": "USD"}}
    made = project.sdk.sessions.create(
        agent=project.agent_id, environment_id=environment, metadata=metadata, budget=budget
    )
    resource, moment = project.workspace.sessions[made.id].resource, datetime.now(UTC) - timedelta(**age)
    resource.update(created_at=moment.isoformat(), archived_at=moment.isoformat() if archived else None)
    return bill(resource, cents)


def bill(resource, cents):
    resource["usage"] = {} if cents is None else {"list_cost": {"amount": str(cents), "currency": "USD"}}
    return resource


@pytest.mark.parametrize("limit", ["usd_per_day", "usd_per_month"])
def test_a_limit_holds_with_an_empty_database_and_counts_no_run_twice(project, limit):
    project.conditions.page_size = 1
    assert [outcome(project, key, **{limit: 3.36})["outcome"] for key in "ab"] == ["drafted"] * 2
    project.wipe()

    refused = outcome(project, "c", **{limit: 3.71})

    assert (refused["outcome"], len(project.writers)) == ("over_budget", 2)
    assert "$0.72 is known to the service and is in no run record" in refused["reason"]
    assert outcome(project, "c", **{limit: 3.72})["outcome"] == "drafted"


@pytest.mark.parametrize(
    ("session", "is_admitted"),
    [
        ({"cents": 101}, False),
        ({"cents": 101, "archived": False}, False),
        ({"cents": None}, False),
        ({"cents": None, "archived": False}, True),
        ({"cents": 101, "ours": False}, True),
        ({"cents": 101, "days": 1}, True),
    ],
)
def test_which_sessions_count_for_the_day(project, session, is_admitted):
    other_session(project, **session)

    assert outcome(project, "a", usd_per_day=4)["outcome"] == ("drafted" if is_admitted else "over_budget")


def test_a_session_that_works_on_without_a_record_counts_with_its_budget(project):
    resource = other_session(project, archived=False, days=1)
    project.workspace.sessions[resource["id"]]._idle_at = float("inf")  # Its status stays `running`.

    assert "$3.00 is known to the service" in outcome(project, "a", usd_per_day=5)["reason"]


def test_a_failed_run_whose_record_is_lost_resumes_within_its_own_budget(project):
    project.mishap("refusal", "edit")
    assert outcome(project, "a", usd_per_day=3)["outcome"] == "failed"
    project.wipe()

    assert (outcome(project, "a")["outcome"], len(project.writers)) == ("drafted", 1)


def test_nothing_is_paid_for_while_the_service_will_not_tell_what_was_spent(project):
    project.fault("sessions.list", status=403, skip=1, times=99)
    project.configure(limits={"usd_per_day": 9})

    assert (project.run(key=None).record["outcome"], project.sessions) == ("failed", [])


@pytest.mark.slow
def test_the_session_of_doctor_counts(project):
    assert "stopped, marked and archived" in cli("doctor", "--live").out

    assert outcome(project, "a", usd_per_day=3)["outcome"] == "over_budget"


def test_requests_do_not_grow_with_history_and_what_is_noted_is_never_stale(project, monkeypatch):
    monkeypatch.setattr("editdesk.engine.charges._WORTH_NOTING", 3)
    project.conditions.page_size = 3
    for days in (40, 41, 42, 43, 9, 8, 7, 6, 5, 4):
        other_session(project, 1, days=days)
    resumed, finished = (other_session(project, 1, archived=False, days=days) for days in (3, 2))
    other_session(project, 1, days=1)

    async def reading():
        async with connect(load_config()) as service:
            since = datetime.now(UTC) - timedelta(days=30)
            return await charges_since(service, project.agent_id, project.folder, since)

    def cents_and_requests():
        project.workspace.calls.clear()
        return sum(charge.cents for charge in asyncio.run(reading())), len(project.workspace.calls)

    assert [cents_and_requests(), cents_and_requests()] == [(9, 3), (9, 2)]
    bill(resumed, 11)
    bill(finished, 101)["archived_at"] = finished["created_at"]
    other_session(project, 1000)
    assert cents_and_requests() == (1119, 3)
    (project.folder / ".editdesk/charges.json").write_text("damaged")
    assert cents_and_requests() == (1119, 4)
