import io
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from editdesk.history.old_log import LoggedRun, Unread, read_log
from editdesk.history.record import RunRecord, TurnRecord
from editdesk.history.spending import Spending
from editdesk.history.summary import summary
from editdesk.policy.config import Limits
from editdesk.redaction import redact

FIELDS = "[session] site=tea model=(inherit) tools=2 mcp=a+b"
TODAY = date(2026, 3, 10)


@pytest.mark.parametrize(
    "when", ["2026-03-01", "2026-03-01T23:59:59-11:00", "2026-03-01 00:01", "2026/3/1 6:00:00 JST"]
)
def test_a_logs_date_counts_as_written(when):
    assert list(read_log(io.StringIO(f"{when} {FIELDS}\n"), "a")) == [
        (date(2026, 3, 1), LoggedRun("tea", "(inherit)", 2, ("a", "b")))
    ]


@pytest.mark.parametrize(
    "line",
    [FIELDS, f"2026-02-30 {FIELDS}", "2026-03-01 [session] site=tea", f"2026-03-01 {FIELDS} " + "x" * 50_000],
    ids=["no date", "no such day", "cut short", "too long"],
)
def test_a_session_line_that_cannot_be_read_is_counted_with_its_number(line):
    first, second = read_log(io.StringIO(f"other\n{line}\n{FIELDS}\n"), "a")

    assert isinstance(first, Unread)
    assert (first.line, second.line) == (2, 3)


def run(key, days_ago=0, **fields):
    started_at = datetime(2026, 3, 10, tzinfo=UTC) - timedelta(days=days_ago)
    return RunRecord(key=key, site="blog", started_at=started_at, budget_usd=3, **fields)


@pytest.mark.parametrize(
    ("earlier", "limits", "admitted"),
    [
        (run("a", outcome="failed", cost_usd=2.5), {"usd_per_day": 5}, False),
        (run("a", outcome="drafted", cost_usd=2), {"usd_per_day": 5}, True),
        (run("a", days_ago=1, outcome="running", cost_usd=0.1), {"usd_per_day": 5}, False),
        (run("a", outcome="failed", cost_usd=None), {"usd_per_day": 5}, False),
        (run("new", outcome="running"), {"usd_per_day": 5}, True),
        (run("a", days_ago=9, outcome="drafted", cost_usd=3), {"usd_per_day": 5}, True),
        (run("a", days_ago=9, outcome="drafted", cost_usd=3), {"usd_per_month": 5}, False),
        (run("a", days_ago=10, outcome="drafted", cost_usd=3), {"usd_per_month": 5}, True),
    ],
)
def test_what_counts_against_the_limits(earlier, limits, admitted):
    assert (Spending(Limits(**limits), UTC, TODAY, [earlier]).admit(("blog", "new"), 3) is None) == admitted


@given(st.lists(st.integers(1, 500)), st.integers(1, 1000))
def test_admitted_budgets_never_add_up_to_more_than_the_limit(budgets, limit):
    spending = Spending(Limits(usd_per_day=limit / 100), UTC, TODAY, [])

    admitted = [
        cents for n, cents in enumerate(budgets) if spending.admit(("blog", str(n)), cents / 100) is None
    ]

    assert sum(admitted) <= limit
    assert bool(admitted) == any(cents <= limit for cents in budgets)


@given(
    st.lists(
        st.sampled_from(["<img src=x>", "![a](http://a/b)", "```", "````", "\n", "|", "\\", "[a](b)", "~~~"])
    )
)
def test_foreign_text_stays_text_in_the_summary(pieces):
    text = "".join(pieces)
    fields = {"turn": 1, "round": 1, "session_id": "s", "mcp_servers": [], "started_at": datetime.now(UTC)}
    turn = TurnRecord(name="edit", tools=[text], problem=text, tool_calls={text: 1}, **fields)
    record = run(text, reason=text, topic=text, warnings=[text], phases=[turn])

    page = MarkdownIt().enable("table").render(summary(record, {"ja": text}))

    assert "<img" not in page
    assert "<a " not in page
    assert page.count("<td>") == 7


def test_secrets_and_terminal_codes_are_taken_out():
    key = "sk-ant-" + "a1" * 20

    assert (
        redact(f"\x1b[2J{key} https://me:hunter2@example.com") == "[redacted] https://[redacted]@example.com"
    )
