"""Reviews on a real Prefect server. Each test runs a resumed review in place of a worker."""

import os
import shutil
from uuid import UUID

import pytest
from prefect.exceptions import Pause
from prefect.flow_engine import run_flow_async

from editdesk.flows.review import review_flow
from editdesk.policy.config_file import load_config
from editdesk.runtime.drafts.decisions import drafts_on
from tests.integration.test_formats import FIRST
from tests.support.git import Remote
from tests.support.jobs import waiting
from tests.support.project import CLEAN_RUN, cli, with_prefect
from tests.support.reviews import Reviews

slow = pytest.mark.slow


@pytest.fixture
def remote(project):
    project.configure_site(repo="remote.git", gate={"url": "https://tea.example/{lang}/{slug}"})
    assert cli("deploy", "--pool", project.site).status == 0
    return Remote(project.folder)


@pytest.fixture
def reviews(project):
    return Reviews(project)


@pytest.fixture
def review(project, remote, reviews):
    project.run("--topic", "Cron")
    return reviews.one()


def work(reviews, review):
    """What a worker's process does."""

    async def executing(client):
        flow_run = await client.read_flow_run(UUID(review["id"]))
        try:
            await run_flow_async(review_flow, flow_run, flow_run.parameters, return_type="state")
        except Pause:
            return

    reviews.api(f"/flow_runs/{review['id']}/set_state", {"state": {"type": "PENDING"}})
    with_prefect(executing)
    return reviews.now(review["id"])


def decide(reviews, review, **answer):
    assert reviews.resume(review, **answer) == "ACCEPT"
    return work(reviews, review)


def sweep():
    problems = []
    with_prefect(lambda client: drafts_on(client, load_config()).sweep(problems.append))
    return problems


def add_line(project, line):
    [path] = project.folder.glob("drafts/*/cron/en.md")
    path.write_text(f"{path.read_text()}\n{line}\n")


@pytest.mark.slow
def test_an_approval_needs_no_files_and_the_sites_run_then_gives_the_address(
    project, remote, reviews, review
):
    schema, address = reviews.form(review, "schema"), "https://tea.example/ja/cron"
    assert review["name"] == f"{project.site} · review · Cron"
    assert (list(schema["properties"]), schema["required"]) == (["decision", "note"], ["decision"])
    assert reviews.resume(review) == "REJECT"
    for shown in ("Article (ja)", "Article (en)", "0.36", "https://example.org/cron", "seen in research"):
        assert shown in reviews.page(review)
    shutil.rmtree(project.folder / "drafts")
    project.workspace.calls.clear()

    ended = decide(reviews, review, decision="approve")

    record, state, summary = reviews.site_run()
    assert (ended["state_name"], remote.subjects()[0], project.workspace.calls) == (
        "Completed",
        "Add Cron",
        [],
    )
    assert (record["outcome"], record["url"], state["type"]) == ("published", address, "COMPLETED")
    for text in (state["message"], summary, ended["state"]["message"]):
        assert ("published" in text, address in text, "drafted" in text) == (True, True, False)
    assert (reviews.waiting(), project.artifacts("draft-copy")) == ([], [])


@slow
def test_a_rejection_is_told_to_the_sites_run_and_to_a_later_approval(project, remote, reviews, review):
    decide(reviews, review, decision="reject", note="Dull.")

    record, state, summary = reviews.site_run()
    assert (record["review"]["decision"], record["review"]["note"]) == ("rejected", "Dull.")
    assert ["rejected" in text and "drafted" not in text for text in (state["message"], summary)] == [
        True,
        True,
    ]
    assert (waiting(project), len(remote.subjects())) == ([], 1)
    assert "was rejected" in cli("review", "approve", "k").err


@slow
@pytest.mark.parametrize(("command", "fate"), [("approve", "published"), ("reject", "rejected")])
def test_a_command_ends_the_wait_in_the_ui(project, reviews, review, command, fate):
    assert cli("review", command, "k").status == 0

    assert reviews.resume(review, decision="approve") == "ABORT"
    assert fate in reviews.now(review["id"])["state"]["message"]
    assert f"{fate} already" in cli("review", command, "k").err


@slow
@pytest.mark.parametrize(
    ("first", "second", "fate"),
    [
        ("approve", "reject", "published"),
        ("reject", "approve", "rejected"),
        ("approve", "revise", "published"),
    ],
)
def test_an_answer_that_a_command_has_overtaken_is_told(
    project, remote, reviews, review, first, second, fate
):
    reviews.resume(review, decision=second, note="Shorter.")
    cli("review", first, "k")

    ended = work(reviews, review)

    assert (ended["state_type"], fate in ended["state"]["message"]) == ("COMPLETED", True)
    assert (len(remote.subjects()), project.phases) == (1 + (first == "approve"), CLEAN_RUN)


@slow
def test_revise_asks_again_without_a_note_and_then_its_revision_waits(project, reviews, review):
    again = decide(reviews, review, decision="revise", note=" ")
    assert (again["state_name"], project.phases) == ("Suspended", CLEAN_RUN)
    assert "Revise needs a note." in again["state"]["message"]

    assert decide(reviews, again, decision="revise", note="Shorter.")["state_name"] == "Completed"

    revised = reviews.one()
    assert (revised["id"] != review["id"], "Shorter." in reviews.page(revised)) == (True, True)
    assert project.phases == [*CLEAN_RUN, "edit", "verify"]
    assert "revised" in reviews.site_run()[1]["message"]
    decide(reviews, revised, decision="approve")
    assert "published" in reviews.now(review["id"])["state"]["message"]


@slow
def test_a_revision_that_fails_is_continued_by_the_same_note(project, reviews, review):
    project.mishap("refusal", "verify")

    again = decide(reviews, review, decision="revise", note="Shorter.")
    assert (again["state_name"], again["name"]) == ("Suspended", review["name"])
    decide(reviews, again, decision="revise", note="Shorter.")

    assert (len(project.writers), project.phases[3:]) == (2, ["edit", "verify", "verify"])
    assert reviews.one()["id"] != review["id"]


@slow
def test_a_refused_push_keeps_the_draft_and_asks_again(project, remote, reviews, notifications, review):
    hook = remote.hook("pre-receive", "echo closed for the night; exit 1")

    again = decide(reviews, review, decision="approve")

    assert again["state_name"] == "Suspended"
    assert all("closed for the night" in text for text in (again["state"]["message"], reviews.page(again)))
    assert ("still waits" in notifications[0]["title"], len(waiting(project))) == (True, 1)
    hook.unlink()
    assert decide(reviews, again, decision="approve")["state_name"] == "Completed"
    assert len(remote.subjects()) == 2


@slow
def test_an_approval_that_the_gate_stops_shows_its_findings(project, remote, reviews, review):
    project.configure_site(gate={"forbid": ["Cron"]})

    again = decide(reviews, review, decision="approve")

    assert (again["state_name"], "## Findings" in reviews.page(again)) == ("Suspended", True)
    assert (reviews.site_run()[1]["name"], len(remote.subjects())) == ("Held", 1)


@slow
def test_an_approval_does_not_hold_for_an_edit_that_was_not_shown(project, remote, reviews, review):
    add_line(project, "Typed afterwards.")

    ended = decide(reviews, review, decision="approve")

    assert ("has been edited" in ended["state"]["message"], len(remote.subjects())) == (True, 1)
    fresh = reviews.one()
    assert "Typed afterwards." in reviews.page(fresh)
    shutil.rmtree(project.folder / "drafts")
    decide(reviews, fresh, decision="approve")
    assert "Typed afterwards." in remote.show("content/en/cron.md")


@slow
def test_a_page_that_an_edit_has_outdated_cannot_be_resumed(project, reviews, review):
    add_line(project, "Typed afterwards.")

    sweep()

    assert reviews.resume(review, decision="approve") == "ABORT"
    assert "Typed afterwards." in reviews.page(reviews.one())


@slow
@pytest.mark.parametrize("action", ["cancel", "delete"])
def test_a_review_that_is_cancelled_or_deleted_comes_back(reviews, review, action):
    if action == "cancel":
        reviews.api(f"/flow_runs/{review['id']}/set_state", {"state": {"type": "CANCELLING"}})
    else:
        reviews.api(f"/flow_runs/{review['id']}", method="DELETE")
    assert reviews.waiting() == []

    sweep()

    assert decide(reviews, reviews.one(), decision="reject")["state_name"] == "Completed"


@slow
def test_a_draft_of_the_first_release_appears_and_can_be_approved(project, remote, reviews):
    project.configure_site(languages=["en"], gate={"min_words": 0, "required": ["title"]})
    folder = shutil.copytree(FIRST / "drafts/blog/cron", project.folder / "drafts" / project.site / "cron")
    manifest = folder / "draft.json"
    manifest.write_text(manifest.read_text().replace('"blog"', f'"{project.site}"'))

    assert sweep() == []

    review = reviews.one()
    assert "Too short." in reviews.page(review)
    decide(reviews, review, decision="approve")
    assert remote.subjects()[0] == "Add Cron"


@slow
def test_a_decision_shows_in_the_state_of_a_run_of_all_sites(project, remote, reviews):
    project.add_sites(1)
    cli("run", "--all", "--key", "k", "--topic", "Cron")

    cli("review", "approve", project.site, "k")

    wanted = {"key": {"like_": project.site}, "type": {"any_": ["run-record"]}}
    [record, _] = reviews.api("/artifacts/filter", {"artifacts": wanted})
    message = reviews.now(record["flow_run_id"])["state"]["message"]
    assert all(told in message for told in ("1 published", "1 drafted", "https://tea.example/ja/cron"))


@slow
def test_another_machine_learns_of_a_decision_and_can_show_and_reject_a_draft(project, reviews, review):
    other = project.folder / "other"
    other.mkdir()
    shutil.copy(project.folder / "sites.toml", other)
    (other / "remote.git").symlink_to(project.folder / "remote.git")
    del os.environ["ANTHROPIC_API_KEY"]

    assert "Cron" in cli("--config", other / "sites.toml", "review", "show", project.site, "cron").out
    assert cli("--config", other / "sites.toml", "review", "reject", project.site, "cron").status == 0

    os.environ["EDITDESK_CONFIG"] = str(project.folder / "sites.toml")
    assert (waiting(project), reviews.waiting()) == ([], [])


@slow
def test_the_same_note_on_a_revision_pays_nothing_and_says_why(project, reviews, review):
    decide(reviews, review, decision="revise", note="Shorter.")

    again = decide(reviews, reviews.one(), decision="revise", note="Shorter.")

    assert (again["state_name"], len(project.writers)) == ("Suspended", 2)
    assert "reword the note" in again["state"]["message"]


@slow
def test_a_review_follows_the_deployments_to_another_pool(project, reviews, review):
    reviews.resume(review, decision="approve")
    cli("deploy", "--pool", f"{project.site}-new")

    sweep()

    assert reviews.one()["work_pool_name"] == f"{project.site}-new"
    assert "another work pool" in reviews.now(review["id"])["state"]["message"]


@slow
def test_a_decision_leaves_a_crashed_run_to_be_resumed(reviews, review):
    flow_run = reviews.site_run()[0]["flow_run_id"]
    reviews.api(f"/flow_runs/{flow_run}/set_state", {"state": {"type": "CRASHED"}, "force": True})

    decide(reviews, review, decision="approve")

    assert reviews.site_run()[1]["name"] == "Crashed"
