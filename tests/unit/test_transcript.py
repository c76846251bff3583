"""The state machine that reads a session's events."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from editdesk.agents.marks import Mark
from editdesk.agents.transcript import Transcript


def message(phase="edit", turn=1):
    mark = Mark(phase=phase, turn=turn, round=1, tools=("read",), servers=())
    return {"type": "user.message", "content": [{"type": "text", "text": f"{mark.line()}\nWrite."}]}


def idle(reason="end_turn", **fields):
    return {"type": "session.status_idle", "stop_reason": {"type": reason, **fields}}


def usage(cents):
    return {"type": "session.usage", "usage": {"list_cost": {"amount": str(cents), "currency": "USD"}}}


def stamped(*events):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return [
        {"id": f"e{n}", "processed_at": (start + timedelta(seconds=n)).isoformat()} | e
        for n, e in enumerate(events)
    ]


def read(events):
    transcript = Transcript()
    for event in events:
        transcript.read(event)
    return transcript


RUNNING = {"type": "session.status_running"}
TWO_TURNS = stamped(RUNNING, message("research"), usage(10), idle(), RUNNING, message(), usage(25), idle())


def test_each_turn_costs_the_difference_of_two_snapshots():
    turns = read(TWO_TURNS).turns

    assert {label: (turn.stop, turn.cents) for label, turn in turns.items()} == {
        "research-1": ("end_turn", 10),
        "edit-1": ("end_turn", 15),
    }


def test_an_earlier_idle_does_not_end_a_turn_even_if_it_is_seen_late():
    late_idle = TWO_TURNS[3]

    assert read([*TWO_TURNS[:3], *TWO_TURNS[4:6], late_idle]).open.mark.label == "edit-1"


def test_a_queued_message_begins_no_turn_until_the_same_id_comes_with_its_time():
    [processed] = stamped(message())
    queued = processed | {"processed_at": None}

    assert (read([queued]).queued, read([queued]).turns) == ({"edit-1"}, {})
    assert (read([queued, processed]).queued, list(read([queued, processed]).turns)) == (set(), ["edit-1"])


def test_waiting_for_an_answer_is_not_the_end_of_a_turn():
    call = {"type": "agent.custom_tool_use", "name": "publish"}
    events = stamped(message(), call, idle("requires_action", event_ids=["e1"]))

    assert read(events).open
    assert [(c.tool, c.needs_confirmation) for c in read(events).waiting.values()] == [("publish", False)]


def test_interrupts_without_an_id_each_count():
    interrupt = {"type": "user.interrupt", "id": ""}

    turns = read(stamped(message(), interrupt, idle(), message(turn=2), interrupt, idle())).turns

    assert [turn.interrupted for turn in turns.values()] == [True, True]


def test_a_raised_budget_reopens_the_turn():
    events = stamped(message(), idle("budget_reached"), RUNNING)

    assert read(events[:2]).at_cap
    assert read(events).open


def test_only_a_tool_that_ran_is_a_trespass():
    def use(name, permission):
        return {"type": "agent.tool_use", "name": name, "evaluated_permission": permission}

    turn = read(stamped(message(), use("read", "allow"), use("web_fetch", "deny"), use("bash", "allow"))).last

    assert (turn.trespasses, dict(turn.denied)) == ({"bash"}, {"web_fetch": 1})


def test_a_mark_quoted_below_the_first_line_is_no_mark():
    text = "A person wrote this.\n" + message()["content"][0]["text"]

    assert read(stamped({"type": "user.message", "content": [{"type": "text", "text": text}]})).turns == {}


@given(st.data())
def test_replays_and_unknown_events_change_nothing(data):
    count = data.draw(st.integers(0, len(TWO_TURNS)))
    noisy = []
    for position, event in enumerate(TWO_TURNS[:count]):
        noise = st.sampled_from([*TWO_TURNS[: position + 1], {"type": "session.novelty", "id": "x"}, {}])
        noisy += [event, *data.draw(st.lists(noise, max_size=3))]

    assert vars(read(noisy)) == vars(read(TWO_TURNS[:count]))


def test_a_wait_that_names_no_call_is_for_the_open_one_even_if_the_events_have_no_time():
    call = {"id": "a", "type": "agent.custom_tool_use", "name": "unheard_of", "input": {}}

    waiting = read([call, {"id": "b"} | idle("requires_action", event_ids=[])]).waiting

    assert [(c.id, c.tool, c.needs_confirmation) for c in waiting.values()] == [("a", "unheard_of", False)]


def test_an_error_that_stalled_the_session_is_not_held_against_the_turn_that_follows():
    error = {
        "type": "session.error",
        "error": {"type": "billing_error", "retry_status": {"type": "exhausted"}},
    }
    events = stamped(RUNNING, error, idle(), RUNNING, message(), idle())

    assert list(read(events[:3]).stall.errors) == [("billing_error", "")]
    assert (read(events).stall, read(events).last.errors) == (None, {})
    assert read(stamped(RUNNING, idle())).stall is None
