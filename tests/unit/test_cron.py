"""A schedule is accepted exactly if Prefect can run it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prefect.client.schemas.schedules import CronSchedule

from editdesk.policy.cron import checked_cron
from editdesk.runtime.next_runs import next_time
from editdesk.runtime.undocumented import api

PIECES = ["*", "*", "1", "5", "*/7", "1-5", "2-2", "5-1", "1,3", "L", "5L", "L5", "LW", "1#1", "1#1,3", "?"]
PIECES += ["SAT-SUN", "mon", "DEC-JAN", "R", "h", "61", "0/5", "x", "-", "１"]


def objection(check, expression):
    try:
        check(expression)
    except ValueError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("expression", "told"),
    [
        ("0 7 * * 5L", "write L5"),
        ("0 7 LW * *", "Prefect does not accept"),
        ("0 7 30 2 *", "never fires"),
        ("0 0 7 * * *", "five fields"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused_with_the_fix(expression, told):
    assert told in objection(checked_cron, expression)


@pytest.mark.parametrize("expression", ["0 7 * * SAT-SUN", "0 7 * * L5", " @Yearly", "0 7 29 2 *"])
def test_what_prefect_accepts_is_accepted(expression):
    assert CronSchedule(cron=checked_cron(expression)).cron.startswith("0 ")


@given(st.dictionaries(st.integers(0, 4), st.sampled_from(PIECES), min_size=1, max_size=2))
def test_the_check_agrees_with_prefects_own(pieces):
    expression = " ".join(pieces.get(place, "*") for place in range(5))

    is_refused = "does not accept" in objection(checked_cron, expression)

    assert is_refused == bool(objection(lambda cron: CronSchedule(cron=cron), expression))


@given(
    st.sampled_from(
        ["40 7 * * *", "30 2 * * *", "*/20 1-3 * * *", "0 0 1 1 *", "0 7 1-7 * */7", "0 7 * * L5"]
    ),
    st.sampled_from([None, "Asia/Tokyo", "America/New_York", "Australia/Lord_Howe"]),
    st.sampled_from([(3, 6), (4, 3), (7, 1), (10, 2), (10, 30), (12, 30)]),
    st.timedeltas(timedelta(), timedelta(days=4)),
    st.booleans(),
)
def test_the_next_run_is_the_one_that_prefect_would_start(cron, zone, day, later, day_or):
    schedule, after = (
        {"cron": cron, "timezone": zone, "day_or": day_or},
        datetime(2026, *day, tzinfo=UTC) + later,
    )
    after += timedelta(microseconds=not after.microsecond)

    ours, prefects = (asyncio.run(ask(schedule, after)) for ask in (next_time, api.next_time))

    assert ours.astimezone(UTC) == prefects.astimezone(UTC)
