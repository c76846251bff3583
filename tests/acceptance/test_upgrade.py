"""A project that the second release left with an edited draft, a held fix and waiting reviews."""

import re
from datetime import UTC, datetime

import pytest

from tests.support.git import git
from tests.support.own_server import command, unpack_first_project
from tests.support.project import until
from tests.support.reviews import Reviews

pytestmark = pytest.mark.slow


def test_each_of_its_drafts_can_be_published(serve, folder):
    unpack_first_project(folder, "reviewing")
    git(folder, "init", "--bare", "--initial-branch=main", "tea.git")
    for step in ("init", "add --all", "commit --message Kettles", "push ../tea.git HEAD:main"):
        git(folder / "blog", *step.split())
    serve.project.site = "tea"
    reviews = Reviews(serve.project, serve.api_url)

    def review_of(key):
        ours = (one for one in reviews.waiting() if one["parameters"]["draft"] == f"tea/{key}")
        # Those of the earlier release give way, since they do not name their destination.
        return next((one for one in ours if one["created"] > started), None)

    started = datetime.now(UTC).isoformat()
    serve.start()
    for key in ("edited", "reviewed"):
        review = until(lambda key=key: review_of(key), 90)
        assert reviews.resume(review, decision="approve") == "ACCEPT"
        serve.wait_for(review["id"], "Completed")
    [held] = folder.glob("drafts/tea/fix-*/*.md")
    held.write_text(re.sub(r"(?s)<{7}.*>{7} the blog", "設定は必須です。追記です。", held.read_text()))
    assert command("review", "approve", "held").status == 0
    assert command("review", "reopen", "secret-rotation").status == 0

    assert "私の一文です。" in git(folder / "tea.git", "show", "main:ja/cold-brew.md")
    assert "設定は必須です。追記です。" in git(folder / "tea.git", "show", "main:ja/kettles.md")
    assert git(folder / "tea.git", "log", "--format=%s").count("\n") == 3
    until(lambda: [one["parameters"]["draft"] for one in reviews.waiting()] == ["tea/rejected"], 90)
    assert serve.project.sessions == []
