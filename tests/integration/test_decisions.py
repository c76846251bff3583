"""Decisions on one draft that meet each other, or meet the draft's run."""

import asyncio

import pytest

from editdesk.errors import GitError, UsageError
from editdesk.locks import decision_lock, site_lock
from tests.support.git import Remote
from tests.support.jobs import decisions_in_memory
from tests.support.project import Process, until


@pytest.fixture
def ports():
    return "memory"


@pytest.fixture
def remote(project):
    project.configure_site(repo="remote.git")
    remote = Remote(project.folder)
    project.run()
    return remote


def decide(project, *decisions):
    """Starts the decisions together, on the draft as it was before any of them."""

    async def deciding():
        made = decisions_in_memory(project)
        draft = await made.find("k")
        work = (made.approve(draft) if name == "approve" else made.reject(draft, None) for name in decisions)
        return await asyncio.gather(*work, return_exceptions=True)

    return asyncio.run(deciding())


@pytest.mark.parametrize(
    ("order", "told", "commits"),
    [(("approve", "reject"), "is published already", 2), (("reject", "approve"), "was rejected", 1)],
)
def test_the_first_decision_wins_and_the_second_is_told(project, remote, order, told, commits):
    first, second = decide(project, *order)

    assert isinstance(second, UsageError)
    assert told in str(second)
    assert project.records()["k"]["review"]["decision"] == first.review.decision
    assert len(remote.subjects()) == commits


def test_that_holds_on_a_site_with_no_repository(project):
    project.run()

    assert "was approved" in str(decide(project, "approve", "reject")[1])


@pytest.mark.parametrize(("first", "second"), [("approve", "reject"), ("reject", "approve")])
def test_a_decision_on_another_machines_copy_of_the_draft_counts(project, remote, first, second):
    [manifest] = project.folder.glob("drafts/*/*/draft.json")
    text = manifest.read_text()
    decide(project, first)
    manifest.write_text(text)

    assert isinstance(decide(project, second)[0], UsageError)


def test_a_rejection_is_undone_by_editing_the_manifest(project, remote):
    decide(project, "reject")
    [manifest] = project.folder.glob("drafts/*/*/draft.json")
    manifest.write_text(manifest.read_text().replace('"status": "rejected"', '"status": "held"'))

    assert decide(project, "approve")[0].outcome == "published"


def test_an_approval_that_pushed_and_died_cannot_be_rejected(project, remote):
    [manifest], ports = project.folder.glob("drafts/*/*/draft.json"), project.ports
    text, records, drafts = manifest.read_text(), dict(ports.records.saved), dict(ports.store.saved)
    decide(project, "approve")
    manifest.write_text(text)
    ports.records.saved, ports.store.saved = records, drafts

    away = remote.path.rename(project.folder / "away.git")
    assert isinstance(decide(project, "reject")[0], GitError)
    assert (manifest.read_text(), project.records()["k"]["review"]) == (text, None)
    away.rename(remote.path)
    assert "is published already" in str(decide(project, "reject")[0])


@pytest.mark.slow
@pytest.mark.parametrize("ports", ["prefect"])
def test_a_push_that_outlives_its_killed_approval_keeps_the_draft_from_being_rejected(project, remote):
    reached, go = project.folder / "reached", project.folder / "go"
    remote.hook(
        "pre-receive", f"touch {reached}; for _ in $(seq 900); do [ -e {go} ] && break; sleep 0.1; done"
    )
    approval = Process(["review", "approve", "k"], project.folder)
    until(reached.exists)
    approval.kill()

    rejection = Process(["review", "reject", "k"], project.folder).result()
    go.touch()

    assert "is still under way" in rejection.err
    assert project.records()["k"]["review"] is None


def test_no_decision_is_made_while_the_drafts_run_may_still_push(project, remote):
    project.ports.records.saved.clear()
    asyncio.run(project.ports.locks.take(site_lock(project.site), "k"))

    assert all("still under way" in str(answer) for answer in decide(project, "reject", "approve"))
    assert decision_lock(project.site, "k") not in project.ports.locks.held


@pytest.mark.slow
@pytest.mark.parametrize("ports", ["prefect"])
def test_a_reject_command_during_the_push_of_an_approve_command_is_told(project, remote):
    reached, go = project.folder / "reached", project.folder / "go"
    remote.hook(
        "pre-receive", f"touch {reached}; for _ in $(seq 600); do [ -e {go} ] && break; sleep 0.1; done"
    )
    approval = Process(["review", "approve", "k"], project.folder)
    until(reached.exists)
    rejection = Process(["review", "reject", "k"], project.folder)
    until(lambda: rejection.has_said("waits for another decision"))

    go.touch()

    assert (approval.result().status, rejection.result().status) == (0, 2)
    assert rejection.has_said("is published already")
    assert project.records()["k"]["review"]["decision"] == "approved"
