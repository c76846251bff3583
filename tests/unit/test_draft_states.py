"""The table of a draft's states, and the rule by which a folder and the store agree."""

from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.drafts.draft import Draft, with_contents
from editdesk.drafts.latest import latest
from editdesk.drafts.states import REFUSALS, TRANSITIONS, Action, Status
from editdesk.errors import UsageError

FIRST = with_contents(Draft(site="tea", key="k", slug="cron", title="Cron", files={"en": ""}), {"en": "One."})
HISTORIES = st.lists(st.tuples(st.sampled_from(get_args(Action)), st.text("ab", max_size=2)), max_size=8)


def versions(history):
    found = [FIRST]
    for action, text in history:
        if action in TRANSITIONS[found[-1].status]:
            found.append(found[-1].after(action, **{"texts": {"en.md": text}} if action == "edit" else {}))
    return found


@pytest.mark.parametrize("status", get_args(Status))
@pytest.mark.parametrize("action", get_args(Action))
def test_an_action_makes_the_next_version_or_is_refused_by_name(status, action):
    draft = FIRST.but(status=status)

    if action in TRANSITIONS[status]:
        assert (draft.after(action).status, draft.after(action).version) == (TRANSITIONS[status][action], 2)
    else:
        with pytest.raises(UsageError) as refusal:
            draft.after(action)
        assert str(refusal.value) == REFUSALS[status].format(name="tea/k")


@given(HISTORIES, st.data())
def test_of_two_versions_the_later_counts_unless_a_folder_would_undo_a_decision(history, data):
    stored, here = (data.draw(st.sampled_from(versions(history))) for _ in range(2))

    later = max(stored, here, key=lambda draft: draft.version)

    assert latest(stored, here) == (stored if here.is_open and not stored.is_open else later)


@given(HISTORIES, st.data())
def test_an_edit_in_any_checkout_counts_exactly_while_the_draft_is_open(history, data):
    stored, here = versions(history)[-1], data.draw(st.sampled_from(versions(history)))

    found = latest(stored, here.but(texts={"en.md": "Typed."}))

    assert (found.status, found.is_whole) == (stored.status, True)
    assert (found.contents == {"en": "Typed."}, found.version > stored.version) == (stored.is_open,) * 2
