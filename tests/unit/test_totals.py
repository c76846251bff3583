"""Totals, and which failures still stand."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.history.failures import open_failures
from editdesk.history.record import RunRecord
from editdesk.history.tables import Tally, Totals

START = datetime(2026, 3, 1, tzinfo=UTC)
NAMES = st.sampled_from("abc")
STANDINGS = st.sampled_from(["published", "approved", "rejected", "failed", "running"])
TALLIES = st.builds(Tally, NAMES, NAMES, NAMES, STANDINGS, st.none() | st.integers(0, 9999), st.booleans())


def run(hour, **fields):
    usual = {"site": "tea", "key": str(hour), "session_id": "sesn_1", "outcome": "drafted"}
    return RunRecord(started_at=START + timedelta(hours=hour), **usual | fields)


@given(st.lists(TALLIES), st.sampled_from(["site", "model", "base"]))
def test_every_grouping_adds_up_to_the_same_runs_and_cents(tallies, by):
    rows = list(Totals(by, tallies).rows())

    assert sum(row["runs"] for row in rows) == len(tallies)
    assert sum(round((row["cost_usd"] or 0) * 100) for row in rows) == sum(t.cents or 0 for t in tallies)


def test_an_accepted_article_bears_the_cost_of_rejected_and_failed_ones_but_not_of_fixes():
    runs = [
        run(0, outcome="published", cost_usd=0.1),
        run(1, review={"decision": "approved"}, cost_usd=0.2),
        run(2, review={"decision": "rejected"}, cost_usd=0.3),
        run(3, outcome="failed", cost_usd=0.4),
        run(4, outcome="published", job="fix", cost_usd=5),
        run(5, outcome="running", cost_usd=0),
    ]

    [row] = Totals("site", map(Tally.of, runs)).rows()

    assert (row["accepted"], row["cost_usd"], row["cost_per_accepted_usd"]) == (2, 6, 0.5)
    assert row["runs_without_cost"] == 1


def test_a_model_is_measured_by_its_claims_and_its_first_tries_and_not_by_fixes_or_failures():
    def turns(*rounds):
        turn = {
            "name": "edit",
            "turn": 1,
            "session_id": "s",
            "tools": [],
            "mcp_servers": [],
            "started_at": START,
        }
        return [turn | {"round": round} for round in rounds]

    def claims(*kinds):
        found = [
            {"id": "a", "file": "en.md", "text": "It is 5.", "verdict": "supported"} | kind for kind in kinds
        ]
        return {"claims": found, "claims_checked_by": "code"}

    true, own, doubted = {"confirmed": True}, {"verdict": "own"}, {"confirmed": False, "doubt": "Absent."}
    runs = [
        run(0, phases=turns(1, 1), **claims(true, true, own)),
        run(1, phases=turns(1, 2), **claims(true)),
        run(2, phases=turns(1), **claims(doubted, own)),
        run(3, phases=turns(1)),  # It is from a release that judged no claims.
        run(4, phases=turns(1), outcome="failed"),
        run(5, phases=turns(1, 2), job="fix", **claims(doubted)),
    ]

    [row] = Totals("model", map(Tally.of, runs)).rows()

    assert (row["claims_per_article"], row["confirmed_share"], row["first_try_share"]) == (2, 0.75, 0.5)


def test_base_versions_are_in_their_order():
    runs = [run(version, base={"id": "agent_1", "version": version}) for version in (10, 9)]

    assert [row["base"] for row in Totals("base", map(Tally.of, runs)).rows()] == [
        "agent_1 v9",
        "agent_1 v10",
    ]


@pytest.mark.parametrize(
    ("failure", "later", "stands"),
    [
        ({}, {}, True),
        ({"topic": "Tea"}, {"topic": "Tea"}, False),
        ({"topic": "Tea"}, {"topic": "Cron"}, True),
        ({"topic": "Tea"}, {"topic": "Tea", "site": "bikes"}, True),
        ({"topic": "Tea"}, {"topic": "Tea", "outcome": "cancelled"}, True),
        ({"session_id": None}, {"topic": "Cron"}, False),
        ({"job": "fix"}, {"job": "fix"}, False),
        ({"job": "revise", "request": {"draft": "1"}}, {"review": {"decision": "rejected"}}, False),
    ],
)
def test_a_failure_stands_until_the_same_work_is_done(failure, later, stands):
    failed = run(0, outcome="failed", **failure)

    assert open_failures([failed, run(1, **later)]) == [failed] * stands


def test_an_earlier_success_makes_nothing_good():
    assert len(open_failures([run(0, topic="Tea"), run(1, topic="Tea", outcome="over_budget")])) == 1
