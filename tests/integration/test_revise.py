"""`editdesk revise` and `editdesk review revise`."""

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from editdesk.errors import UsageError
from editdesk.tasks.phases import edit
from tests.support.jobs import (
    BOLD,
    BY_CODE,
    CERTAIN,
    GATE,
    MENDED,
    approve,
    blog,
    during,
    post,
    revise,
    send_back,
    waiting,
)
from tests.support.project import CLEAN_RUN, cli

pytestmark = pytest.mark.on_both_ports
OWN_KEYS = "# Keep this.\nseries: Leaves\naliases:\n  - /old\n"
TEA = {
    "ja/green-tea.md": post(
        "緑茶", "初めに。", "`db://me:hunter2@host`", "<script>1</script>", front=OWN_KEYS
    ),
    "en/green-tea.md": post(
        "Green tea", "First.", "Second.", "Last.", front=f"lastmod: '2026-01-06'\n{OWN_KEYS}"
    ),
    "en/black-tea.md": post("Black tea", "Only in English."),
}
ADDED = re.compile(r"\n> Simulated: a script added .*\n")


def test_a_revision_changes_the_text_and_the_stamp_in_every_language_and_nothing_else(project):
    remote = blog(
        project, TEA, updated_key="lastmod", gate=GATE | {"url": "https://tea.example/{lang}/{slug}"}
    )

    record = revise(project, "Green-Tea")

    today, files = (
        f"{datetime.now(UTC):%Y-%m-%d}",
        {name: data.decode() for name, data in remote.files().items()},
    )
    assert (record["job"], record["outcome"], project.phases) == ("revise", "published", CLEAN_RUN)
    assert (record["url"], remote.subjects()) == (
        "https://tea.example/ja/green-tea",
        ["Revise 緑茶", "By hand"],
    )
    assert {name: ADDED.subn("", text) for name, text in files.items()} == {
        "ja/green-tea.md": (TEA["ja/green-tea.md"].replace("/old\n", f"/old\nlastmod: '{today}'\n"), 1),
        "en/green-tea.md": (TEA["en/green-tea.md"].replace("2026-01-06", today), 1),
        "en/black-tea.md": (TEA["en/black-tea.md"], 0),
    }
    assert all(
        "Add the new price." in turn["text"] and "hunter2" not in turn["text"] for turn in project.turns
    )
    assert [turn["text"].count("Second.") for turn in project.turns] == [0, 1, 0]
    assert "Second." in project.sessions[0]["mounted"]["/mnt/session/uploads/article.md"]
    [listed] = map(json.loads, re.findall(r"(?s)```json\n(.*?)```", project.turns[1]["text"]))
    assert [(p["text"], p["findings"]) for p in listed if p["file"] == "en.md"] == [
        (text, []) for text in ("Green tea", "About Green tea", "First.", "Second.", "Last.")
    ]
    assert list(project.sessions[0]["written"])[1] == "edit-1-passages.json"


def test_verify_and_the_review_are_shown_each_change_and_a_removed_section_waits(project):
    steps = " ".join(f"Step {number} matters." for number in range(50))
    remote = blog(project, {"en/tea.md": post("Tea", "It is $300.", steps, "## FAQ", "Ask.")})
    project.mishap("careless", "edit", replace={"$300": "$200", "## FAQ": "", "About Tea": "On tea"})

    record = revise(project, "tea")

    assert (record["outcome"], project.phases, remote.subjects()) == ("held", CLEAN_RUN, ["By hand"])
    assert "removes the section «FAQ»" in record["reason"]
    assert all(words in project.turns[2]["text"] for words in ("$300", "$200", "## FAQ", "On tea"))
    assert "figures gone or changed: «$300»; new: «$200»" in cli("review", "show", "tea").out
    assert approve(project, "tea")["outcome"] == "published"
    assert ADDED.sub("", remote.files()["en/tea.md"].decode()) == post(
        "Tea", "It is $200.", steps, "Ask."
    ).replace("About Tea", "On tea")


@pytest.mark.parametrize("kind", ["bad_files", "unknown_id", "careless"])
def test_an_answer_that_does_not_fit_the_list_is_asked_for_again(project, kind):
    remote = blog(project, TEA)
    project.mishap(kind, "edit", replace={"初めに。": "[withheld-1]"})

    assert revise(project, "green-tea")["outcome"] == "published"

    assert project.phases == ["research", "edit", "edit", "verify"]
    assert ADDED.subn("", remote.files()["ja/green-tea.md"].decode()) == (TEA["ja/green-tea.md"], 1)


def test_code_mends_what_a_revision_writes_and_leaves_the_owners_faults_alone(project):
    remote = blog(project, {"ja/tea.md": post("茶", CERTAIN, "終わり。")}, languages=["ja"])
    project.mishap("flawed", "edit", text=f"追記です。{CERTAIN}")

    assert (revise(project, "tea")["outcome"], project.phases) == ("published", CLEAN_RUN)
    assert [remote.show("ja/tea.md").count(text) for text in (CERTAIN, BY_CODE)] == [1, 1]


def test_whole_files_that_the_first_release_paid_for_are_used(project, monkeypatch):
    remote = blog(project, {"en/tea.md": post("Tea", "First.")})
    project.mishap("refusal", "verify")
    with monkeypatch.context() as first_release:
        first_release.setattr("editdesk.flows.loops.revise", edit)
        assert revise(project, "tea")["outcome"] == "failed"

    record = revise(project, "tea")

    assert (project.phases, remote.subjects()) == ([*CLEAN_RUN, "verify"], ["By hand"])
    assert "removes 100% of the prose" in record["reason"]
    text = Path(record["outputs"][0]).read_text()
    project.lose_drafts()
    approve(project, "k")
    assert remote.files()["en/tea.md"].decode() == text


@pytest.mark.slow
def test_a_new_error_is_repaired_and_no_language_is_added(project):
    remote = blog(project, TEA)
    project.mishap("flawed", "edit")

    assert revise(project, "black-tea")["outcome"] == "published"

    assert project.phases == ["research", "edit", "edit", "verify"]
    assert (remote.files().keys(), remote.show("en/black-tea.md").endswith(MENDED)) == (TEA.keys(), True)


@pytest.mark.slow
def test_an_old_error_does_not_excuse_the_same_error_in_new_text(project):
    remote = blog(project, {"en/tea.md": post("Tea", f"Old. {BOLD}", "Last.")})
    project.mishap("flawed", "edit")

    revise(project, "tea")

    assert [remote.show("en/tea.md").count(text) for text in (f"Old. {BOLD}", BOLD, MENDED)] == [1, 1, 1]


def test_an_unknown_or_ambiguous_slug_is_refused_before_paying(project):
    files = {f"en/{name}.md": post("Tea") for name in ("a/green-tea", "b/green-tea", "a/kettles")}
    blog(project, files, path="{lang}/{category}/{slug}.md")

    unknown, ambiguous = revise(project, "gren-tea"), revise(project, "green-tea")

    assert (unknown["outcome"], ambiguous["outcome"], project.sessions) == ("refused", "refused", [])
    assert "The nearest are: green-tea, kettles." in unknown["reason"]
    assert "en/a/green-tea.md or en/b/green-tea.md" in ambiguous["reason"]
    assert revise(project, "en/b/green-tea.md")["outcome"] == "published"


@pytest.mark.slow
def test_a_resumed_revision_does_not_undo_what_the_owner_has_pushed_since(project):
    remote = blog(project, TEA)
    project.mishap("refusal", "verify")
    assert revise(project, "green-tea")["outcome"] == "failed"
    theirs = TEA["en/green-tea.md"].replace("First.", "The owner's.")
    remote.push({"en/green-tea.md": theirs})
    project.wipe()

    assert revise(project, "green-tea")["outcome"] == "published"

    assert ADDED.subn("", remote.files()["en/green-tea.md"].decode()) == (theirs, 1)


@pytest.mark.slow
def test_a_revision_that_collides_with_the_owners_change_is_held_with_its_result(project):
    remote = blog(project, TEA)
    theirs = {"en/green-tea.md": TEA["en/green-tea.md"] + "\nThe owner's.\n"}

    with during(project, "verify", lambda: remote.push(theirs)):
        record = revise(project, "green-tea")

    assert (record["outcome"], remote.subjects()) == ("held", ["By hand"] * 2)
    assert all(ADDED.search(Path(path).read_text()) for path in record["outputs"])


@pytest.mark.slow
def test_the_draft_of_a_revision_goes_by_its_slug_and_can_be_sent_back_and_fetched_again(project):
    remote = blog(project, TEA, publish="draft")
    project.run("--topic", "Cold brew", key="first")
    approve(project, "cold-brew")
    revise(project, "cold-brew")

    assert "\n+> Simulated: a script added" in cli("review", "show", "cold-brew").out
    assert send_back(project, "cold-brew")["outcome"] == "drafted"
    project.lose_drafts()
    assert approve(project, "cold-brew")["outcome"] == "published"
    assert len(ADDED.findall(remote.files()["ja/cold-brew.md"].decode())) == 2


def refusal(project, decide, *arguments):
    """A command that is refused prints no record, which fails the helper's own assertion."""
    with pytest.raises(UsageError if project.ports else AssertionError) as refused:
        decide(project, *arguments)
    assert project.ports or "status=2" in str(refused.value)
    return str(refused.value).replace("\\'", "'")


@pytest.fixture
def draft(project):
    """A draft's Japanese file, which a reviewer has edited."""
    path = Path(project.run("--topic", "Cold brew").record["outputs"][0])
    path.write_text(path.read_text().replace("\n---\n", "\ncover: a.png\n---\n\n私の一文です。\n", 1))
    return path


def test_a_draft_goes_back_with_the_note_and_the_edits_and_one_draft_waits_in_its_folder(project, draft):
    edited = draft.read_text()

    record = send_back(project, "cold-brew")

    assert (record["job"], record["outcome"], record["warnings"]) == ("revise", "drafted", [])
    assert project.phases == [*CLEAN_RUN, "edit", "verify"]
    assert all(
        words in project.turns[3]["text"] for words in ("Make it shorter.", "私の一文", "example.org/cold")
    )
    assert ADDED.subn("", draft.read_text()) == (edited, 1)
    assert [(one["key"], one["topic"]) for one in waiting(project)] == [(record["key"], "Cold brew")]
    old = project.records()["k"]
    assert (old["review"]["decision"], Path(old["outputs"][0]).read_text()) == ("revised", edited)
    assert (send_back(project, "cold-brew")["key"], len(project.writers)) == (record["key"], 2)


@pytest.mark.slow
def test_the_revision_of_an_edited_draft_has_the_edits_on_any_machine(project, draft):
    key = send_back(project, "cold-brew")["key"]
    project.lose_drafts()

    assert "私の一文" in Path(approve(project, key)["outputs"][0]).read_text()


def test_a_failed_revision_leaves_the_draft_and_the_same_note_resumes_it(project, draft):
    edited = draft.read_text()
    project.mishap("refusal", "verify")

    assert send_back(project, "cold-brew")["outcome"] == "failed"
    assert ([one["key"] for one in waiting(project)], draft.read_text()) == (["k"], edited)
    assert send_back(project, "cold-brew")["outcome"] == "drafted"
    assert project.phases == [*CLEAN_RUN, "edit", "verify", "verify"]


@pytest.mark.parametrize(("status", "is_replaced"), [("drafted", False), ("held", True)])
@pytest.mark.slow
def test_a_revision_with_findings_replaces_only_a_draft_that_had_findings_too(
    project, draft, status, is_replaced
):
    if status == "held":
        project.configure_site(gate={"forbid": ["私の一文"]})
        assert approve(project, "k")["outcome"] == "held"
    project.configure_site(revisions=0, gate={"forbid": []})
    project.mishap("flawed", "edit")

    record = send_back(project, "cold-brew")

    assert (record["outcome"], BOLD in Path(record["outputs"][0]).read_text()) == ("held", True)
    assert [one["key"] for one in waiting(project)] == [record["key"] if is_replaced else "k"]


@pytest.mark.slow
def test_edits_that_are_made_during_the_revision_are_kept_and_named(project, draft):
    with during(project, "edit", lambda: draft.write_text("Later edits.")):
        [warning] = send_back(project, "cold-brew")["warnings"]

    assert Path(warning.partition(" are in ")[2][:-1], "ja.md").read_text() == "Later edits."


@pytest.mark.slow
def test_a_draft_that_was_replaced_takes_no_further_decision(project, draft):
    send_back(project, "cold-brew")

    assert "replaced by its revision" in refusal(project, approve, "k")
    assert "replaced by its revision" in refusal(project, send_back, "k", "Another note.")
    assert len(project.writers) == 2


def test_a_draft_of_the_first_release_can_be_sent_back(project):
    folder = project.folder / "drafts" / project.site
    shutil.copytree(Path(__file__).parents[1] / "formats/1/drafts/blog", folder)
    [manifest] = folder.glob("*/draft.json")
    manifest.write_text(manifest.read_text().replace('"blog"', json.dumps(project.site)))
    project.configure_site(gate=GATE)

    record = send_back(project, "k")

    assert (record["outcome"], project.phases, len(record["outputs"])) == ("drafted", ["edit", "verify"], 2)
    assert "not the research behind it" in record["warnings"][0]
