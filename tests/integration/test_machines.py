"""One draft, and its folders on two machines."""

import asyncio
import json
import os
import shutil
import time

import pytest

from editdesk.drafts.migration import read_draft
from editdesk.errors import UsageError
from tests.integration.test_formats import FIRST
from tests.support.git import Remote
from tests.support.jobs import BOLD, MENDED, blog, fix, post, send_back
from tests.support.machines import Machine

PASSWORD = "postgres://admin:hunter2@db.example.com/app"


@pytest.fixture
def ports():
    return "memory"


@pytest.fixture
def remote(project):
    project.configure_site(repo=str(project.folder / "remote.git"))
    return Remote(project.folder)


@pytest.fixture
def machines(project, remote):
    return Machine(project), Machine(project, "other")


def page(project):
    return project.ports.reviews.pages[project.site, "k"]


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
    assert (here.draft.status, project.ports.reviews.asked) == ("published", {})


def test_edits_on_two_machines_at_once_are_both_kept(project, machines):
    here, there = machines
    project.run()
    there.fetch()
    here.type("Mine.")
    there.type("Theirs.")

    for machine in (here, there, here):
        machine.sweep()

    assert here.draft.texts == there.draft.texts
    kept = [path.read_text() for machine in machines for path in machine.draft.folder.glob("*.bak")]
    assert (["Mine." in text for text in kept], "Theirs." in page(project)) == ([True, True], True)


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
    [stored] = project.ports.store.saved.values()
    assert "[withheld-1]db.example.com" in stored
    assert "hunter2" not in stored + page(project)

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
    there.reject()
    here.sweep()
    assert (here.draft.status, project.ports.reviews.asked) == ("rejected", {})

    here.reopen()

    assert project.records()["k"]["review"] is None
    assert there.approve_as_shown().outcome == "published"


def test_a_draft_is_not_offered_while_its_run_may_still_push(project, machines):
    project.run()
    project.ports.reviews.asked.clear()
    saved = project.ports.records.saved
    saved[project.site, "k"] = saved[project.site, "k"].model_copy(update={"outcome": "running"})

    machines[0].sweep()

    assert project.ports.reviews.asked == {}


def test_a_file_that_cannot_be_read_is_named_and_stops_no_other_draft(project, machines):
    here, _ = machines
    project.run("--topic", "Cron")
    project.run("--topic", "Flaky tests", key="other")
    project.ports.reviews.asked.clear()
    here.draft.paths["ja"].write_bytes("下書き".encode("shift_jis"))

    [problem] = here.sweep()

    assert "ja.md is not UTF-8" in problem
    assert list(project.ports.reviews.asked) == [(project.site, "other")]


def test_the_page_of_a_fix_shows_its_diff(project):
    blog(project, {"ja/tea.md": post("Tea", BOLD)}, languages=["ja"], publish="draft")

    fix(project)

    assert all(line in page(project) for line in ("+++ b/ja/tea.md", f"-{BOLD}", f"+{MENDED}"))


def test_a_fix_does_not_pay_for_what_waits_on_another_machine(project):
    blog(project, {"ja/tea.md": post("Tea", BOLD)}, languages=["ja"], publish="draft")
    fix(project)
    shutil.rmtree(project.folder / "drafts")

    assert (fix(project, key="next")["outcome"], len(project.writers)) == ("skipped", 1)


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

    assert (len(remote.subjects()), "And more." in there.draft.texts["en.md"]) == (1, True)


def test_a_drafts_name_leads_to_the_revision_that_another_machine_made(project, machines):
    here, _ = machines
    project.run("--topic", "Cron")
    shutil.copytree(project.folder / "drafts", project.folder / "kept")
    key = send_back(project, "cron")["key"]
    shutil.rmtree(project.folder / "drafts")
    (project.folder / "kept").rename(project.folder / "drafts")

    assert here.find("cron").key == key
    with pytest.raises(UsageError, match="replaced by its revision"):
        here.reject()


def test_a_folder_that_is_restored_with_new_dates_undoes_no_rejection(project, machines):
    here, there = machines
    project.run()
    there.reject("Dull.")
    os.utime(here.draft.folder / "draft.json", (0, time.time() + 60))

    here.sweep()

    assert (here.draft.status, project.records()["k"]["review"]["note"]) == ("rejected", "Dull.")


def test_a_slug_that_looks_like_a_secret_is_shown_like_any_other(project, machines):
    project.run()
    manifest, slug = machines[0].draft.folder / "draft.json", "xoxb-slackbottokens-rotationchecklist"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"slug": slug}))

    assert machines[0].sweep() == []
    assert machines[1].find().slug == slug


def test_the_list_and_the_topic_check_see_the_drafts_of_every_machine(project, machines):
    project.run("--topic", "Cron and time zones")
    project.lose_drafts()

    assert [draft.key for draft in machines[0].waiting()] == ["k"]
    assert project.run("--topic", "Cron and time zones", key="again").record["outcome"] == "skipped"


def test_a_folder_with_a_stand_in_for_a_secret_is_not_published_even_after_an_edit(project, remote, machines):
    here, there = machines
    project.run()
    here.type(f"`{PASSWORD}`")
    here.sweep()
    there.fetch()
    there.type("Theirs.")

    with pytest.raises(UsageError, match="like a secret"):
        there.approve()

    assert remote.subjects() == ["By hand"]


def test_a_secret_of_the_agents_is_put_back_into_a_text_that_was_edited_without_it(project, remote, machines):
    _, there = machines
    project.mishap("flawed", "edit", text=f"`{PASSWORD}`")
    project.run("--topic", "Cron")
    there.fetch()
    there.type("Theirs.")

    there.approve()

    assert all(any(text.encode() in one for one in remote.files().values()) for text in (PASSWORD, "Theirs."))


def test_a_folder_under_the_sites_old_name_reverts_no_edit(project, machines):
    here, there = machines
    project.run()
    there.fetch()
    old, project.site = project.site, "renamed"
    for machine in machines:
        config = machine.folder / "sites.toml"
        config.write_text(config.read_text().replace(old, project.site))
    [path] = (here.folder / "drafts" / old).rename(here.folder / "drafts/renamed").glob("*/en.md")
    path.write_text(typed := f"{path.read_text()}\nMine.\n")

    for machine in (here, there, here):
        machine.sweep()

    assert path.read_text() == there.find().contents["en"] == typed


def test_after_a_restore_a_folder_with_more_versions_undoes_no_rejection(project, machines):
    here, there = machines
    project.run()
    backup = dict(project.ports.store.saved)
    for line in ("One.", "Two."):
        here.type(line)
        here.sweep()
    project.ports.store.saved = backup
    there.reject()

    here.sweep()

    assert here.draft.status == "rejected"


def test_an_unedited_folder_of_format_1_takes_the_text_of_its_copy(project, machines):
    stored, (here, _) = json.loads((FIRST / "copy.json").read_text().replace("blog", project.site)), machines
    folder = shutil.copytree(FIRST / "drafts/blog/cron", project.folder / "drafts" / project.site / "cron")
    (folder / "draft.json").write_text(json.dumps(stored["manifest"] | {"shared": stored["text_id"]}))
    stored["texts"]["en.md"] += "Edited elsewhere.\n"
    store, run = project.ports.store, (project.site, "k")
    store.saved[run] = json.dumps(stored | {"text_id": read_draft(stored).id_of_texts})
    store.listed, store.is_shared = {run}, True

    here.sweep()

    assert here.draft.contents["en"].endswith("Edited elsewhere.\n")
