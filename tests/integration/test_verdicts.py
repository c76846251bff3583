"""A result belongs to its inputs: after a refused push, the same key publishes only what was verified."""

from pathlib import Path

import pytest

from tests.support.git import Remote
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.on_both_ports


@pytest.fixture
def remote(project):
    project.configure_site(repo="remote.git", publish="push", languages=["ja"])
    return Remote(project.folder)


def refused_push(project, remote):
    hook = remote.hook("pre-receive", "exit 1")
    record = project.run().record
    hook.unlink()
    assert record["outcome"] == "failed"
    return record


def test_a_language_that_is_added_is_verified_once(project, remote):
    refused_push(project, remote)
    project.configure_site(languages=["ja", "en"])
    refused_push(project, remote)

    project.assert_paid_once(project.run(), [*CLEAN_RUN, "edit", "verify"], "published")

    assert '"file": "en.md"' in project.turns[-1]["text"]


def test_new_text_that_verify_turns_down_is_held(project, remote):
    refused_push(project, remote)
    project.configure_site(languages=["ja", "en"], revisions=0)
    project.mishap("reject", "verify")

    assert project.run().record["outcome"] == "held"
    assert remote.subjects() == ["By hand"]


def test_a_language_that_is_removed_costs_nothing(project, remote):
    project.configure_site(languages=["ja", "en"])
    refused_push(project, remote)
    project.configure_site(languages=["en"])

    project.assert_paid_once(project.run(), outcome="published")


def test_a_file_that_the_agent_rewrote_after_the_verdict_is_verified_again(project, remote):
    refused_push(project, remote)
    session = next(iter(project.workspace.sessions.values()))
    [text] = [content for entry, content, _ in session.files if entry["filename"] == "edit-1-ja.md"]
    session._save("edit-1-ja.md", text + "\n書き足しました。\n".encode())

    project.assert_paid_once(project.run(), [*CLEAN_RUN, "verify"], "published")


def test_a_new_proposal_gets_a_new_article(project, remote):
    refused_push(project, remote)
    project.configure_site(gate={"values": {"category": ["tea"]}})

    project.assert_paid_once(project.run(), CLEAN_RUN * 2, "published")


def test_a_draft_that_a_person_has_edited_since_waits_for_their_approval(project, remote):
    path = Path(refused_push(project, remote)["outputs"][0])
    path.write_text(path.read_text() + "\n書き足しました。\n")

    record = project.run().record

    assert (record["outcome"], project.phases, remote.subjects()) == ("held", CLEAN_RUN, ["By hand"])
    assert "edited since it was verified" in record["reason"]
    assert "書き足しました" in path.read_text()
