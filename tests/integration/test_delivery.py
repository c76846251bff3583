"""Topics, delivery to real bare repositories, and review."""

import os
import re
import signal
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.support.git import Remote, git
from tests.support.project import CLEAN_RUN, cli, until

TOPIC = ("--topic", "Cron and time zones")
PATHS = [f"content/{language}/guides/cron-and-time-zones.mdx" for language in ("en", "ja")]


def article(title, body="Old and far too short."):
    return f'---\ntitle: "{title}"\ndescription: "{title}"\n---\n{body}\n'


@pytest.fixture
def remote(project):
    remote = Remote(project.folder)
    project.configure_site(repo="remote.git", publish="push", path="content/{lang}/{category}/{slug}.mdx")
    return remote


@pytest.mark.on_both_ports
def test_push_makes_one_commit_with_every_language_the_date_and_the_key(project, remote):
    project.configure(timezone="Pacific/Kiritimati")
    remote.push({"content/ja/guides/old.mdx": article("古い記事", "**壊れた「強調」**の記事だ。")})
    dates = {datetime.now(ZoneInfo("Pacific/Kiritimati")).date()}

    result = project.run(*TOPIC)

    dates.add(datetime.now(ZoneInfo("Pacific/Kiritimati")).date())
    project.assert_paid_once(result, outcome="published")
    assert result.record["commit"] == git(remote.path, "rev-parse", "trunk")
    assert git(remote.path, "show", "--format=", "--name-only", "trunk").split() == PATHS
    assert git(remote.path, "log", "-1", "--format=%(trailers:key=Editdesk-Key,valueonly)") == "k"
    assert any(re.search(rf"\ndate: {date}T[\d:]+\+14:00\n", remote.show(PATHS[0])) for date in dates)
    assert "古い記事" in project.turns[0]["text"]
    assert not any("remote.git" in turn["text"] for turn in project.turns)


@pytest.mark.on_both_ports
def test_branch_leaves_the_default_branch_alone_and_draft_only_publishes_nothing(project, remote):
    project.configure_site(publish="branch")

    assert project.run("--draft-only", "--topic", "Flaky tests", key="a").record["outcome"] == "drafted"
    record = project.run(*TOPIC, key="b").record

    assert record["branch"] == f"editdesk/{project.site}/cron-and-time-zones"
    assert remote.branches == [record["branch"], "trunk"]
    assert remote.subjects() == ["By hand"]


@pytest.mark.on_both_ports
@pytest.mark.parametrize(("path", "outcome"), [("notes.txt", "published"), (PATHS[0], "held")])
def test_a_push_that_gets_in_first_is_never_overwritten(project, remote, path, outcome):
    (remote.copy / path).parent.mkdir(parents=True, exist_ok=True)
    (remote.copy / path).write_text("Mine.\n")
    git(remote.copy, "add", "--all")
    git(remote.copy, "commit", "--message", "Rival")
    git(remote.copy, "push", remote.path, "trunk:refs/rival/tip")
    remote.hook(
        "pre-receive", 'rm "$0"; env -u GIT_QUARANTINE_PATH git update-ref refs/heads/trunk refs/rival/tip'
    )

    record = project.run(*TOPIC).record

    assert record["outcome"] == outcome
    assert remote.show(path) == "Mine."
    assert remote.subjects() == ["Add Cron and time zones"] * (outcome == "published") + ["Rival", "By hand"]


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
@pytest.mark.slow
def test_a_kill_on_either_side_of_the_push_publishes_once(project, remote, hook):
    reached = project.folder / "reached"
    remote.hook(hook, f'rm "$0"; echo $$ > {reached}.new; mv {reached}.new {reached}; exec sleep 60')
    process = project.start(*TOPIC)
    until(reached.exists)
    process.kill()
    os.killpg(os.getpgid(int(reached.read_text())), signal.SIGKILL)
    project.wipe()

    project.assert_paid_once(project.run(), outcome="published")

    assert remote.subjects() == ["Add Cron and time zones", "By hand"]


@pytest.mark.on_both_ports
def test_if_the_remote_is_down_the_draft_is_kept_and_a_retry_pays_for_nothing(project, remote):
    hook = remote.hook("pre-receive", "echo maintenance; exit 1")

    failed = project.run(*TOPIC).record

    assert failed["outcome"] == "failed"
    assert "maintenance" in failed["reason"]
    assert Path(failed["outputs"][0]).exists()
    hook.unlink()
    project.assert_paid_once(project.run(), outcome="published")


@pytest.mark.on_both_ports
def test_a_repository_that_was_never_reached_fails_before_anything_is_paid_for(project):
    project.configure_site(repo="nowhere.git")

    assert "Check `repo`" in project.run().record["reason"]
    assert project.sessions == []


@pytest.mark.on_both_ports
def test_nothing_is_written_through_a_symbolic_link(project, remote):
    (remote.copy / "content" / "ja").mkdir(parents=True)
    (remote.copy / "content" / "ja" / "guides").symlink_to("../../.github")
    remote.push({})

    record = project.run(*TOPIC).record

    assert record["outcome"] == "held"
    assert "content/ja/guides is a link" in record["reason"]


@pytest.mark.on_both_ports
def test_a_repeated_topic_is_asked_for_again_twice_and_then_skipped_unless_overruled(project, remote):
    remote.push({"content/ja/guides/old.mdx": article("Cron and time zone")})

    skipped = project.run(*TOPIC, key="a")

    assert (skipped.status, skipped.record["outcome"]) == (0, "skipped")
    assert project.phases == ["research"] * 3
    assert "content/ja/guides/old.mdx" in project.turns[1]["text"]
    assert project.run(*TOPIC, "--allow-similar", key="b").record["outcome"] == "published"


@pytest.mark.slow
def test_the_topic_is_not_judged_again_once_the_article_is_paid_for(project, remote):
    project.run(*TOPIC, "--draft-only")
    remote.push({"content/ja/guides/old.mdx": article("Cron and time zones")})

    assert cli("review", "approve", project.site, "k", "--json").record["outcome"] == "published"


@pytest.mark.on_both_ports
def test_text_that_looks_like_syntax_is_escaped_and_costs_no_turn(project, remote):
    project.mishap("flawed", "edit", text="A read of {key} takes <5 ms.")

    project.assert_paid_once(project.run(*TOPIC), outcome="published")

    committed = next((remote.pull() / "content" / "en").rglob("*.mdx")).read_text()
    assert "A read of \\{key} takes &lt;5 ms." in committed


@pytest.mark.on_both_ports
def test_topics_come_from_the_first_unused_line_and_then_from_the_agent(project):
    (project.folder / "topics.txt").write_bytes(
        "\ufeff# Ideas\r\n\r\n- Flaky tests\r\nSecret rotation\r\n".encode()
    )
    project.configure_site(topics="topics.txt")

    records = [project.run(key=None).record for _ in range(3)]

    assert [record["topic"] for record in records] == ["Flaky tests", "Secret rotation", None]
    assert any("no unused topic" in warning for warning in records[2]["warnings"])


def test_approve_judges_the_persons_edits_then_delivers_and_updates_the_record(project, remote):
    project.configure_site(revisions=0)
    project.mishap("flawed", "edit")
    held = project.run(*TOPIC).record
    name = f"{project.site}/cron-and-time-zones"
    assert [(line["draft"], line["status"]) for line in cli("review", "list", "--json").lines] == [
        (name, "held")
    ]
    assert "[unrendered-bold]" in cli("review", "show", f"{project.site}/k").out

    assert cli("review", "approve", name).status == 1
    assert remote.subjects() == ["By hand"]

    for path in map(Path, held["outputs"]):
        path.write_text(path.read_text().replace("**必須", "必須"))
    assert [cli("review", "approve", name).status for _ in range(2)] == [0, 0]

    assert "設定は必須です。" in remote.show(PATHS[1])
    assert len(remote.subjects()) == 2
    record = project.records()["k"]
    assert (record["outcome"], record["review"]["decision"], record["cost_usd"]) == (
        "published",
        "approved",
        0.24,
    )
    assert cli("review", "list", "--json").lines == []


@pytest.mark.slow
def test_approve_fetches_a_draft_that_another_machine_saved(project, remote):
    project.run(*TOPIC, "--draft-only")
    (project.folder / "drafts").rename(project.folder / "elsewhere")

    assert cli("review", "approve", project.site, "k", "--json").record["outcome"] == "published"
    assert project.phases == CLEAN_RUN


@pytest.mark.slow
def test_a_rejected_draft_keeps_its_files_and_cannot_be_approved(project, remote):
    record = project.run(*TOPIC, "--draft-only").record

    assert cli("review", "reject", "cron-and-time-zones", "--reason", "Thin.").status == 0

    assert project.records()["k"]["review"]["note"] == "Thin."
    assert Path(record["outputs"][0]).exists()
    assert cli("review", "approve", "k").status == 2
    assert cli("review", "approve", "nothing").status == 2
    assert remote.subjects() == ["By hand"]
