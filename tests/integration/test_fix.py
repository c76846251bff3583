"""`editdesk fix`."""

import os
from pathlib import Path

import pytest

from tests.support.git import git
from tests.support.jobs import (
    BOLD,
    BY_CODE,
    CERTAIN,
    GATE,
    MENDED,
    approve,
    blog,
    during,
    fix,
    post,
    send_back,
    waiting,
)
from tests.support.project import cli

pytestmark = pytest.mark.on_both_ports
JAPANESE = {"languages": ["ja"]}
ONE = {"ja/a.md": post("A", "初めに。", BOLD, "終わりに。")}


def many(count):
    return {"ja/a.md": post("A", *(f"{number}. {BOLD}" for number in range(count)))}


def mended(files):
    return {name: content.replace(BOLD.encode(), MENDED.encode()) for name, content in files.items()}


def test_one_session_and_one_commit_change_only_the_lines_of_the_passages(project):
    windows = b"\xef\xbb\xbf" + post("B", f"- {BOLD}\n- 次です。", BOLD).replace("\n", "\r\n").encode()[:-2]
    with_a_password = post("C", f"{BOLD}`db://me:hunter2@host`行いましました。", "<script>1</script>")
    remote = blog(project, {"ja/b.md": windows, "ja/c.md": with_a_password, "ja/d.md": post("D")}, **JAPANESE)
    (remote.copy / "ja/c.md").chmod(0o755)
    remote.push({})
    before = remote.files()

    record = fix(project, rules=["Unrendered-Bold"])

    assert (record["job"], record["outcome"], record["warnings"], project.phases) == (
        "fix",
        "published",
        [],
        ["edit", "verify"],
    )
    assert remote.files() == mended(before)
    assert remote.subjects() == ["Fix 3 passages in 2 files", "By hand", "By hand"]
    assert git(remote.path, "ls-tree", "trunk", "ja/c.md").startswith("100755")
    assert "hunter2" not in project.turns[0]["text"]
    assert "web_search" not in project.turns[0]["tools"]


def test_what_code_can_mend_needs_no_session_key_or_setup_and_has_no_usual_limit(project):
    files = {"ja/a.md": post("変わりましました", *(f"{n}. {CERTAIN}" for n in range(30)), BOLD)}
    remote = blog(project, files, **JAPANESE)
    del os.environ["ANTHROPIC_API_KEY"]
    Path("sites.lock").unlink()

    first, second, third = fix(project, "1", limit=2), fix(project, "2"), fix(project, "3")

    assert [(r["outcome"], len(r["passages"])) for r in (first, second)] == [
        ("published", 2),
        ("published", 29),
    ]
    assert remote.files()["ja/a.md"].decode() == files["ja/a.md"].replace(CERTAIN, BY_CODE).replace(
        "ましました", "ました"
    )
    assert "1 passage can be fixed only by the agent. No API key" in second["warnings"][0]
    assert (third["outcome"], "No API key" in third["reason"]) == ("refused", True)
    assert (fix(project, "2")["commit"], project.workspace.calls) == (second["commit"], [])


def test_without_a_key_a_fix_that_has_a_session_is_left_as_it_is(project):
    hook = blog(project, {"ja/a.md": post("A", CERTAIN, BOLD)}, **JAPANESE).hook("pre-receive", "exit 1")
    fix(project)
    hook.unlink()
    key = os.environ.pop("ANTHROPIC_API_KEY")

    assert "No API key" in fix(project)["reason"]
    os.environ["ANTHROPIC_API_KEY"] = key
    assert (fix(project)["outcome"], project.phases) == ("published", ["edit", "verify"])


@pytest.mark.parametrize("is_lost", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_agent_gets_only_what_code_has_left(project, is_lost):
    files = {"ja/a.md": post("A", CERTAIN, f"行いましました。{BOLD}")}
    remote = blog(project, files, publish="draft", **JAPANESE)

    record = fix(project)
    assert fix(project, "2")["outcome"] == "skipped"
    if is_lost:
        project.lose_drafts()
    approve(project, "k")

    assert (project.turns[0]["text"].count('"id"'), f"行いました。{BOLD}" in project.turns[0]["text"]) == (
        1,
        True,
    )
    assert record["article"]["title"] == "Fix 2 passages in 1 file"
    assert remote.files()["ja/a.md"].decode() == post("A", BY_CODE, f"行いました。{MENDED}")


def test_the_owners_markup_is_taken_on_only_if_its_rule_is_named(project):
    remote = blog(project, {"ja/a.md": post("A", "前です。<script>1</script>後です。")}, **JAPANESE)

    assert (fix(project, "1")["outcome"], project.sessions) == ("skipped", [])
    assert fix(project, "2", rules=["unsupported-syntax"])["outcome"] == "published"
    assert remote.show("ja/a.md").endswith("前です。後です。")


def test_the_next_fix_goes_on_and_with_nothing_to_mend_there_is_no_session(project):
    remote = blog(project, many(3) | {"ja/b.md": "---\ntitle: B\n---\n"}, **JAPANESE)

    records = [fix(project, key, limit=2) for key in "123"]

    assert [len(record["passages"]) for record in records] == [2, 1, 0]
    assert [record["outcome"] for record in records] == ["published", "published", "skipped"]
    assert (len(project.writers), BOLD in remote.show("ja/a.md")) == (2, False)
    assert "ja/b.md:1 [front-matter] `description` is missing" in records[2]["findings"][0]


@pytest.mark.slow
def test_a_large_fix_takes_several_turns_of_one_session(project):
    remote = blog(project, many(45), **JAPANESE)

    assert fix(project, limit=100)["outcome"] == "published"
    assert (len(project.writers), project.phases) == (1, ["edit", "edit", "verify"])
    assert remote.show("ja/a.md").count(MENDED) == 45


@pytest.mark.slow
def test_what_cannot_be_mended_is_listed_and_blocks_neither_this_fix_nor_the_next(project):
    remote = blog(project, many(3), revisions=1, **JAPANESE)
    project.mishap("missing_id", "edit")
    project.mishap("careless", "edit", replace={"設定": "接続"})

    first, second = fix(project, "1", limit=2), fix(project, "2", limit=2)

    [left] = first["findings"]
    assert left.startswith("ja/a.md:9 [unrendered-bold]")
    assert "changes more than its findings are about" in left
    assert [passage["line"] for passage in second["passages"]] == [11]
    assert remote.show("ja/a.md").endswith(f"0. {MENDED}\n\n1. {BOLD}\n\n2. {MENDED}")


@pytest.mark.slow
def test_a_passage_that_three_runs_could_not_mend_is_not_paid_for_again(project):
    remote = blog(project, ONE, revisions=0, **JAPANESE)
    project.mishap("bad_files", "edit", times=3)

    assert [fix(project, key)["outcome"] for key in "1234"] == ["held", "held", "held", "skipped"]
    assert (len(project.writers), remote.subjects(), waiting(project)) == (3, ["By hand"], [])


@pytest.mark.parametrize("publish", ["draft", "branch"])
@pytest.mark.slow
def test_a_fix_that_waits_is_not_paid_for_again(project, publish):
    remote = blog(project, {"ja/a.md": post("A", BOLD, BOLD)}, publish=publish, **JAPANESE)

    records = [fix(project, key, limit=1) for key in "123"]

    assert [[passage["line"] for passage in record["passages"]] for record in records] == [[7], [9], []]
    assert remote.subjects() == ["By hand"]


@pytest.mark.slow
def test_drafts_are_shown_as_diffs_and_both_can_be_approved_even_on_another_machine(project):
    remote = blog(project, many(2), publish="draft", **JAPANESE)
    fix(project, "1", limit=1), fix(project, "2", limit=1)

    assert f"\n-0. {BOLD}\n+0. {MENDED}\n" in cli("review", "show", "1").out
    assert approve(project, "2")["outcome"] == "published"
    project.lose_drafts()
    assert approve(project, "1")["outcome"] == "published"
    assert remote.show("ja/a.md").count(MENDED) == 2


@pytest.mark.slow
def test_the_draft_of_a_fix_can_be_sent_back(project):
    remote = blog(project, ONE, publish="draft", **JAPANESE)
    fix(project)

    record = send_back(project, "k", "Keep the brackets.")

    assert "Keep the brackets." in project.turns[-1]["text"]
    assert [draft["key"] for draft in waiting(project)] == [record["key"]]
    project.lose_drafts()
    approve(project, record["key"])
    assert f"\n{MENDED} (Simulated repair.)\n" in remote.show("ja/a.md")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["budget", "refusal"])
def test_the_repairs_before_a_turn_that_ends_the_session_are_delivered(project, kind):
    remote = blog(project, many(45), **JAPANESE)
    project.mishap("slow", "edit", amount=0)
    project.mishap(kind, "edit")

    first = fix(project, "1", limit=100)

    assert (first["outcome"], len(first["findings"]), remote.show("ja/a.md").count(MENDED)) == (
        "published",
        5,
        40,
    )
    assert project.sessions[0]["archived_at"]
    assert len(fix(project, "2", limit=100)["passages"]) == 5


@pytest.mark.slow
def test_a_passage_that_the_model_refuses_does_not_block_the_next_fix(project):
    blog(project, many(2), **JAPANESE)
    project.mishap("refusal", "edit")

    assert fix(project, "1", limit=1)["outcome"] == "failed"
    assert [passage["line"] for passage in fix(project, "2", limit=1)["passages"]] == [9]


def test_what_the_owner_pushes_to_the_same_file_meanwhile_survives(project):
    remote = blog(project, ONE, **JAPANESE)
    theirs = {
        "ja/a.md": post("A", "新しい段落です。", "初めに。", BOLD, "おしまい。", front="tags: [x]\n").encode()
    }

    with during(project, "edit", lambda: remote.push(theirs)):
        assert fix(project)["outcome"] == "published"

    assert remote.files() == mended(theirs)


def test_a_change_to_the_same_passage_holds_the_fix_until_a_person_has_settled_it(project):
    remote = blog(project, ONE, **JAPANESE)
    theirs = ONE["ja/a.md"].replace(BOLD, "書き直しました。")

    with during(project, "edit", lambda: remote.push({"ja/a.md": theirs})):
        record = fix(project)

    draft = Path(record["outputs"][0])
    assert (record["outcome"], approve(project, "k")["outcome"]) == ("held", "held")
    assert "ja/a.md has been changed in the same place" in record["reason"]
    assert f"{MENDED}\n=======\n書き直しました。" in draft.read_text()
    assert remote.files()["ja/a.md"].decode() == theirs
    assert "Settle them first" in send_back(project, "k")["reason"]
    draft.write_text(f"{theirs}\n{MENDED}\n")
    assert approve(project, "k")["outcome"] == "published"
    assert remote.files()["ja/a.md"] == draft.read_bytes()


@pytest.mark.slow
def test_a_file_that_the_owner_has_deleted_does_not_come_back(project):
    remote = blog(project, ONE | {"ja/b.md": post("B", BOLD)}, publish="draft", **JAPANESE)
    first, _ = fix(project)["outputs"]
    (remote.copy / "ja/a.md").unlink()
    remote.push({})

    assert "ja/a.md has been moved or deleted" in approve(project, "k")["reason"]
    Path(first).unlink()
    assert approve(project, "k")["outcome"] == "published"
    assert remote.files() == {"ja/b.md": post("B", MENDED).encode()}


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("! grep -q は必須 ja/a.md", "held"),
        ("false", "published"),
        ("sleep 9", "held"),
        ("grep -q は必須 ja/a.md || sleep 9; false", "held"),
    ],
)
@pytest.mark.slow
def test_the_sites_command_holds_a_fix_only_if_it_passed_before(project, script, outcome):
    blog(project, ONE, gate=GATE | {"command": ["sh", "-c", script], "command_timeout": 2}, **JAPANESE)

    assert fix(project)["outcome"] == outcome


def test_the_guard_and_the_limits_stop_a_fix_before_it_pays(project):
    blog(project, ONE, **JAPANESE)
    project.configure(limits={"usd_per_day": 1})
    assert fix(project)["outcome"] == "over_budget"

    project.configure_site(tools={"add": ["web_fetch"]})

    assert (fix(project)["outcome"], project.sessions) == ("refused", [])


@pytest.mark.parametrize("record", ["kept", "lost"])
@pytest.mark.slow
def test_the_key_of_another_job_is_refused_and_still_resumes_its_own(project, record):
    hook = blog(project, ONE, **JAPANESE).hook("pre-receive", "exit 1")
    fix(project)
    hook.unlink()
    if record == "lost":
        project.wipe()

    assert "belongs to another run (fix)" in project.run().record["reason"]
    assert (fix(project)["outcome"], project.phases) == ("published", ["edit", "verify"])
