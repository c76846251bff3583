"""What the agent is told about a blog, and the files that carry it."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support import blogs
from tests.support.git import Remote
from tests.support.project import cli, until

UPLOADS = "/mnt/session/uploads/"


@pytest.fixture
def remote(project):
    (project.folder / "notes.md").write_text("We never use a microwave.\n")
    project.configure_site(**blogs.SITES["hugo"], repo="remote.git", notes=["notes.md"])
    return Remote(project.folder, blogs.hugo())


@pytest.mark.on_both_ports
def test_on_a_large_blog_the_prompts_are_short_and_the_files_hold_everything(project, remote):
    front = '+++\ntitle = "{0} {1}"\ndate = 2025-01-01\ntags = ["tag-{0}"]\ncategories = ["kind-{0}"]\n+++\n'
    remote.push({f"content/posts/old-{n}.md": front.format(n, "word " * 15) for n in range(400)})
    project.configure_site(timezone="Pacific/Kiritimati")
    days = [datetime.now(ZoneInfo("Pacific/Kiritimati")).date()]

    project.assert_paid_once(project.run("--topic", "Cold brew " + "at length " * 48))

    days.append(datetime.now(ZoneInfo("Pacific/Kiritimati")).date())
    mounted = {path.removeprefix(UPLOADS): text for path, text in project.sessions[0]["mounted"].items()}
    assert mounted["articles.tsv"].count("\thttps://tea.example/") == 406
    assert "茶葉の保存\thttps://tea.example/ja/posts/storing-leaves/\tja\n" in mounted["articles.tsv"]
    assert [title in mounted["guide.md"] for _, title, _, _ in blogs.POSTS] == [True, True, False]
    assert "- tea (6)" in mounted["guide.md"]
    assert "microwave" in mounted["notes.md"]
    assert all(any(f"Today is {day}" in turn["text"] for day in days) for turn in project.turns)
    for turn in project.sessions[0]["turns"]:
        assert len(turn["text"]) < 6000
        assert all(UPLOADS + name in turn["text"] for name in mounted)
    asked = project.turns[1]["text"]
    assert ["\n- tags:" in asked, "\n- date" in asked, "\n- draft" in asked] == [True, False, False]
    assert project.workspace.uploads == {}
    assert len(project.workspace.calls) <= 35


@pytest.mark.on_both_ports
def test_neither_a_lost_reply_nor_a_second_attempt_uploads_anything_twice(project, remote):
    project.fault("files.upload", "drop", after=True)
    project.fault("sessions.create", status=400)
    assert project.run().record["outcome"] == "failed"
    (project.folder / "notes.md").write_text("We changed our mind.\n")

    project.assert_paid_once(project.run())

    assert len(project.calls("files.upload")) == 3 + 1 + 1  # The last is for verify.
    assert "changed our mind" in project.sessions[0]["mounted"][f"{UPLOADS}notes.md"]
    assert project.workspace.uploads == {}


@pytest.mark.on_both_ports
def test_a_late_resume_does_not_mount_an_expired_upload(project, remote):
    project.fault("sessions.create", status=400)
    project.run()
    for entry, _ in project.workspace.uploads.values():
        entry["expires_at"] = "2026-01-01T00:00:00Z"

    project.assert_paid_once(project.run())

    assert len(project.calls("files.upload")) == 3 + 3 + 1


@pytest.mark.slow
@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    ("operation", "skip"),
    [("files.upload", 1), ("sessions.create", 0), ("sessions.archive", 0), ("files.delete", 1)],
)
def test_after_kill_9_each_file_is_uploaded_once_and_none_is_left(project, remote, operation, skip, side):
    project.fault(operation, "hang", skip=skip, after=side == "after")
    process = project.start()
    until(lambda: any("fault" in call for call in project.workspace.calls))
    process.kill()
    project.wipe()

    project.assert_paid_once(project.start().result())

    assert len(project.calls("files.upload")) == 4 + ((operation, side) == ("files.upload", "before"))
    assert project.workspace.uploads == {}


@pytest.mark.slow
def test_a_replacement_session_gets_the_same_files(project, remote):
    project.mishap("terminate", "edit")

    assert project.run().record["outcome"] == "drafted"

    assert project.sessions[0]["mounted"] == project.sessions[1]["mounted"] != {}
    assert (len(project.calls("files.upload")), project.workspace.uploads) == (4, {})


def test_notes_that_hold_a_key_stop_the_run_before_anything_is_sent(project, remote):
    (project.folder / "notes.md").write_text("\nsk-ant-" + "api03-Zx81Qw7Lm2Np5Rt9\n")

    assert "notes.md, line 2" in project.run().record["reason"]
    assert "notes.md, line 2" in cli("doctor").out
    assert (project.sessions, project.calls("files.upload")) == ([], [])
