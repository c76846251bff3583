"""Whole project folders of earlier releases, opened by this one."""

import json
import os

import pytest

from editdesk.policy.config_file import load_config
from editdesk.policy.lockfile import Project
from tests.support.git import git
from tests.support.own_server import command, unpack_first_project
from tests.support.project import cli


@pytest.fixture
def old(folder):
    unpack_first_project(folder)
    return folder


def test_every_record_is_reported_as_that_release_reported_it(old):
    then, now = json.loads((old / "report.json").read_text()), cli("report", "--format", "json").record

    assert [{name: row[name] for name in then["rows"][0]} for row in now["rows"]] == then["rows"]
    assert (now["total"], now["unread"]) == (4, 0)
    assert (
        cli("report", "--run", "failed", "--format", "json").record["phases"][1]["stop_reason"] == "refusal"
    )


def test_its_lock_its_drafts_and_its_schedule_are_known(old):
    status = cli("status", "--json").record

    assert Project.of(load_config()).agent_id in (old / "sites.lock").read_text()
    assert [draft["draft"] for draft in status["waiting"]] == ["tea/cold-brew", "notes/prompt-cache-basics"]
    assert [run["at"][10:] for run in status["next"]] == ["T07:40:00+09:00"]


@pytest.mark.slow
def test_its_waiting_draft_is_backed_up_and_can_be_approved_without_a_key(old):
    del os.environ["ANTHROPIC_API_KEY"]
    git(old, "init", "--bare", "--initial-branch=main", "tea.git")
    assert "Run records: 4. Waiting drafts: 2." in command("backup", "copy.db").out

    record = command("review", "approve", "tea/cold-brew", "--json").record

    assert (record["key"], record["outcome"], record["cost_usd"]) == ("waiting", "published", 0.36)
    assert "Cold brew" in git(old / "tea.git", "show", "main:content/en/cold-brew.md")
    rows = cli("report", "--by", "site", "--format", "json").record["rows"]
    assert [row["outcomes"] for row in rows] == ["approved:1,drafted:1", "failed:1,published:1"]


def test_every_draft_of_a_project_in_review_is_as_it_was_left(folder):
    unpack_first_project(folder, "reviewing")

    listed = {draft["key"]: draft["status"] for draft in cli("review", "list", "--json").lines}

    assert listed == {"edited": "drafted", "held": "held", "reviewed": "drafted"}
    assert "私の一文です。" in cli("review", "show", "cold-brew").out
    assert "<<<<<<< the draft" in cli("review", "show", "held").out
    assert cli("review", "show", "rejected").out.startswith("tea/secret-rotation: rejected")
