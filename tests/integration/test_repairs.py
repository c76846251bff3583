"""A finding in a new article costs a passage."""

import json
import re
from pathlib import Path

import pytest

from tests.support.git import Remote
from tests.support.jobs import BOLD, BY_CODE, CERTAIN, MENDED, approve
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.on_both_ports
REPAIRED = ["research", "edit", "edit", "verify"]


def written(project):
    session = next(iter(project.workspace.sessions.values()))
    return {entry["filename"]: content.decode() for entry, content, _ in session.files}


def body(text):
    return text.partition("\n---\n")[2]


def drafted(record):
    return [body(Path(path).read_text()) for path in record["outputs"]]


def test_only_the_passage_is_sent_and_every_other_byte_stays(project):
    project.mishap("flawed", "edit", language="ja")

    result = project.run()

    project.assert_paid_once(result, REPAIRED)
    message, files = project.turns[2]["text"], written(project)
    [[passage]] = map(json.loads, re.findall(r"(?s)```json\n(.*?)```", message))
    assert passage.keys() == {"id", "file", "text", "findings"}
    assert (passage["file"], passage["text"]) == ("ja.md", BOLD)
    assert message.endswith("\n/mnt/session/outputs/edit-2-passages.json")
    assert drafted(result.record) == [
        body(files[f"edit-1-{n}.md"]).replace(BOLD, MENDED) for n in ("ja", "en")
    ]
    assert MENDED in project.turns[3]["text"]


def test_what_code_can_mend_costs_no_turn_and_verify_is_told_of_it(project):
    project.mishap("flawed", "edit", text=CERTAIN, language="ja")

    result = project.run()

    project.assert_paid_once(result)
    assert drafted(result.record)[0] == body(written(project)["edit-1-ja.md"]).replace(CERTAIN, BY_CODE)
    assert BY_CODE in project.turns[2]["text"]


@pytest.mark.parametrize("is_lost", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_repair_that_changes_more_than_its_finding_is_turned_down(project, is_lost):
    project.mishap("flawed", "edit", text=f"{CERTAIN}\n600億円の{BOLD}", language="ja")
    project.mishap("careless", "edit", replace={"600": "60"})

    result = project.run()
    if is_lost:
        project.wipe()
        result = project.run()

    assert project.phases == ["research", "edit", "edit", "edit", "verify"]
    assert "changes more than its findings are about" in project.turns[3]["text"]
    assert drafted(result.record)[0].endswith(f"\n{BY_CODE}\n600億円の{MENDED}\n")


def test_a_repair_on_which_a_later_turn_was_built_is_not_judged_again(project, monkeypatch):
    project.mishap("flawed", "edit", language="ja")
    project.mishap("careless", "edit", replace={"設定": "接続"})
    project.mishap("refusal", "verify")
    with monkeypatch.context() as first_release:
        first_release.setattr("editdesk.engine.work.values.overreach", lambda *_: None)
        project.run()

    project.assert_paid_once(project.run(), [*REPAIRED, "verify"])


def test_a_finding_on_the_whole_article_gets_a_rewrite(project):
    project.configure_site(gate={"min_words": 5000}, revisions=1)
    project.mishap("flawed", "edit")

    assert project.run().record["outcome"] == "held"
    assert written(project).keys() >= {"edit-2-ja.md", "edit-2-en.md"}


@pytest.mark.slow
def test_markup_that_is_still_wrong_after_its_repair_gets_a_rewrite(project):
    project.mishap("flawed", "edit", text="<script>1</script>", times=2)

    project.assert_paid_once(project.run(), ["research", "edit", "edit", "edit", "verify"])

    assert written(project).keys() >= {"edit-2-passages.json", "edit-3-ja.md"}


@pytest.mark.parametrize(("kind", "told"), [("bad_files", "not one JSON"), ("unknown_id", "made-up")])
def test_bad_answers_use_up_the_rounds_and_leave_the_article_as_it_was(project, kind, told):
    project.mishap("flawed", "edit")
    project.mishap(kind, "edit", times=9)

    record = project.run().record

    assert (record["outcome"], project.phases) == ("held", ["research", "edit", "edit", "edit"])
    assert told in project.turns[3]["text"]
    assert drafted(record) == [body(written(project)[f"edit-1-{name}.md"]) for name in ("ja", "en")]


@pytest.mark.slow
def test_after_an_answer_that_lacks_an_id_only_that_passage_is_asked_for(project):
    project.mishap("flawed", "edit")
    project.mishap("missing_id", "edit")

    project.assert_paid_once(project.run(), ["research", "edit", "edit", "edit", "verify"])

    assert [turn["text"].count('"id"') for turn in project.turns[2:4]] == [2, 1]


def test_an_objection_of_verify_that_quotes_its_passage_costs_only_that_even_after_a_bad_answer(project):
    project.mishap("reject", "verify", objection="en.md: «## Try it small» promises too much.")
    project.mishap("slow", "edit", amount=0)
    project.mishap("bad_files", "edit")

    result = project.run()

    project.assert_paid_once(result, [*CLEAN_RUN, "edit", "edit", "verify"])
    assert "## Try it small (Simulated repair.)\n" in drafted(result.record)[1]


@pytest.mark.slow
def test_a_repair_that_is_paid_for_is_used_even_if_its_rule_is_turned_off_before_the_next_attempt(project):
    project.configure_site(repo="remote.git", publish="push")
    hook = (remote := Remote(project.folder)).hook("pre-receive", "exit 1")
    project.mishap("flawed", "edit")
    assert project.run().record["outcome"] == "failed"
    hook.unlink()
    project.configure_site(gate={"severity": {"unrendered-bold": "off"}})

    project.assert_paid_once(project.run(), REPAIRED, "published")

    assert sum(MENDED.encode() in content for content in remote.files().values()) == 2


@pytest.mark.parametrize("lost", ["draft", "draft and record"])
@pytest.mark.slow
def test_a_lost_draft_comes_back_with_its_repairs(project, lost):
    project.mishap("flawed", "edit")
    texts = drafted(project.run().record)
    project.lose_drafts()
    if lost == "draft and record":
        project.wipe()

    assert drafted(approve(project, "k") if lost == "draft" else project.run().record) == texts
    assert project.phases == REPAIRED
