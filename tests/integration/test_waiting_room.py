"""A draft's files on two machines, and its copy between them."""

import asyncio
import os
import shutil
import time

import pytest

from editdesk.drafts.folder import Drafts
from editdesk.errors import UsageError
from editdesk.policy.config_file import load_config
from tests.support.git import Remote
from tests.support.jobs import BOLD, MENDED, blog, decisions_in_memory, fix, post, send_back

PASSWORD = "postgres://admin:hunter2@db.example.com/app"


@pytest.fixture
def ports():
    return "memory"


class Machine:
    def __init__(self, project, folder):
        self.project, self.config = project, load_config(folder / "sites.toml")
        self.decisions = decisions_in_memory(project, self.config)

    @property
    def draft(self):
        return Drafts(self.config, self.project.site).of_run("k")

    def type(self, line):
        path = self.draft.paths["en"]
        path.write_text(f"{path.read_text()}\n{line}\n")

    def sweep(self):
        problems = []
        asyncio.run(self.decisions.room.sweep(problems.append))
        return problems

    def fetch(self):
        return asyncio.run(self.decisions.draft_named(f"{self.project.site}/k"))

    def approve_as_shown(self):
        [copy] = self.project.ports.board.posted.values()
        return asyncio.run(self.decisions.approve(self.fetch(), shown=copy.text_id))


@pytest.fixture
def remote(project):
    project.configure_site(repo=str(project.folder / "remote.git"))
    return Remote(project.folder)


@pytest.fixture
def machines(project, remote):
    (project.folder / "other").mkdir()
    shutil.copy(project.folder / "sites.toml", project.folder / "other")
    return Machine(project, project.folder), Machine(project, project.folder / "other")


def page(project):
    return project.ports.board.pages[project.site, "k"]


def test_an_edit_reaches_a_machine_that_has_an_older_copy_and_its_decision_comes_back(
    project, remote, machines
):
    here, there = machines
    project.run("--topic", "Cron")
    there.fetch()
    here.type("Mine.")
    here.sweep()

    assert there.approve_as_shown().outcome == "published"

    assert "Mine." in remote.show("content/en/cron.md")
    here.sweep()
    assert (here.draft.manifest.status, project.ports.board.posted) == ("published", {})


def test_edits_on_two_machines_at_once_are_both_kept(project, machines):
    here, there = machines
    project.run()
    there.fetch()
    here.type("Mine.")
    there.type("Theirs.")

    for machine in (here, there, here):
        machine.sweep()

    assert here.draft.texts() == there.draft.texts()
    [kept] = here.draft.folder.glob("*.bak")
    assert ("Mine." in kept.read_text(), "Theirs." in page(project)) == (True, True)


def test_an_edit_during_the_approval_is_not_published(project, remote, machines):
    project.run()
    [path] = project.folder.glob("drafts/*/*/en.md")
    # The first push loses a race, so the second reads the files again.
    race = "env -u GIT_QUARANTINE_PATH git branch other trunk"
    remote.hook("pre-receive", f"echo Late. >> {path}; rm $0; {race}; exit 1")

    with pytest.raises(UsageError, match="has been edited"):
        machines[0].approve_as_shown()

    assert len(remote.subjects()) == 1


def test_what_looks_like_a_secret_stays_off_the_server_and_is_published_whole(project, remote, machines):
    _, there = machines
    project.mishap("flawed", "edit", text=f"`{PASSWORD}`")
    project.run("--topic", "Cron")
    [copy] = project.ports.board.posted.values()
    assert "[withheld-1]db.example.com" in "".join(copy.texts.values())
    assert "hunter2" not in copy.model_dump_json() + page(project)

    there.approve_as_shown()

    assert any(PASSWORD.encode() in content for content in remote.files().values())


def test_a_secret_that_a_person_typed_keeps_the_approval_on_their_machine(project, remote, machines):
    here, there = machines
    project.run()
    here.type(f"`{PASSWORD}`")
    here.sweep()

    with pytest.raises(UsageError, match="the machine"):
        there.approve_as_shown()

    assert here.approve_as_shown().outcome == "published"


def test_a_rejection_that_is_undone_waits_again_on_every_machine(project, machines):
    here, there = machines
    project.run()
    asyncio.run(there.decisions.reject(there.fetch(), None))
    here.sweep()
    assert (here.draft.manifest.status, project.ports.board.posted) == ("rejected", {})

    manifest = here.draft.updated(status="held").folder / "draft.json"
    os.utime(manifest, (0, manifest.stat().st_mtime + 0.01))
    here.sweep()

    assert project.records()["k"]["review"] is None
    assert there.approve_as_shown().outcome == "published"


def test_a_draft_is_not_offered_while_its_run_may_still_push(project, machines):
    project.run()
    project.ports.board.posted.clear()
    saved = project.ports.records.saved
    saved[project.site, "k"] = saved[project.site, "k"].model_copy(update={"outcome": "running"})

    machines[0].sweep()

    assert project.ports.board.posted == {}


def test_a_file_that_cannot_be_read_is_named_and_stops_no_other_draft(project, machines):
    here, _ = machines
    project.run("--topic", "Cron")
    project.run("--topic", "Flaky tests", key="other")
    project.ports.board.posted.clear()
    here.draft.paths["ja"].write_bytes("下書き".encode("shift_jis"))

    [problem] = here.sweep()

    assert "ja.md is not UTF-8" in problem
    assert list(project.ports.board.posted) == [(project.site, "other")]


def test_the_page_of_a_fix_shows_its_diff(project):
    blog(project, {"ja/tea.md": post("Tea", BOLD)}, languages=["ja"], publish="draft")

    fix(project)

    assert all(line in page(project) for line in ("+++ b/ja/tea.md", f"-{BOLD}", f"+{MENDED}"))


def test_a_fix_does_not_pay_for_what_waits_on_another_machine(project):
    blog(project, {"ja/tea.md": post("Tea", BOLD)}, languages=["ja"], publish="draft")
    fix(project)
    shutil.rmtree(project.folder / "drafts")

    assert (fix(project, key="next")["outcome"], len(project.sessions)) == ("skipped", 1)


def test_a_machine_with_an_older_copy_neither_publishes_nor_revises_it(project, remote, machines):
    here, there = machines
    project.run()
    older = there.fetch()
    here.type("Mine.")
    here.sweep()

    with pytest.raises(UsageError, match="edited on another machine"):
        asyncio.run(there.decisions.approve(older))
    here.type("And more.")
    here.sweep()
    asyncio.run(there.decisions.request_to_send_back(there.fetch(), "Shorter."))

    assert (len(remote.subjects()), "And more." in there.draft.texts()["en.md"]) == (1, True)


def test_a_drafts_name_leads_to_the_revision_that_another_machine_made(project, machines):
    here, _ = machines
    project.run("--topic", "Cron")
    shutil.copytree(project.folder / "drafts", project.folder / "kept")
    key = send_back(project, "cron")["key"]
    shutil.rmtree(project.folder / "drafts")
    (project.folder / "kept").rename(project.folder / "drafts")

    assert asyncio.run(here.decisions.draft_named(f"{project.site}/cron")).manifest.key == key
    with pytest.raises(UsageError, match="replaced by its revision"):
        asyncio.run(here.decisions.reject(here.fetch(), None))


def test_a_folder_that_is_restored_with_new_dates_undoes_no_rejection(project, machines):
    here, there = machines
    project.run()
    asyncio.run(there.decisions.reject(there.fetch(), "Dull."))
    os.utime(here.draft.folder / "draft.json", (0, time.time() + 60))

    here.sweep()

    assert (here.draft.manifest.status, project.records()["k"]["review"]["note"]) == ("rejected", "Dull.")


def test_a_slug_that_looks_like_a_secret_is_shown_like_any_other(project, machines):
    project.run()
    machines[0].draft.updated(slug="xoxb-slackbottokens-rotationchecklist")

    assert machines[0].sweep() == []
    assert project.ports.board.posted[project.site, "k"].manifest.slug.startswith("xoxb-")
