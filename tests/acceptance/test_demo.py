import re
from pathlib import Path

import pytest

from tests.support.git import git
from tests.support.isolation import start_editdesk


@pytest.mark.slow
def test_the_demo_publishes_four_sites_refuses_one_widening_mends_a_passage_and_touches_nothing_else(
    bare_project,
):
    folder = bare_project.folder
    (folder / "tmp").mkdir()
    log = folder / "tmp" / "log"

    assert start_editdesk("demo", folder=folder, log=log, TMPDIR=str(folder / "tmp")).wait() == 0, (
        log.read_text()
    )

    shown = log.read_text()
    assert shown.count(": published, cost") == 5
    assert "the gate sends the article back" in shown
    assert re.search(r"verify sends the article back: .*50分", shown)
    assert re.search(r"confirmed +en.md: .*15 minutes.*\n +quotation +A small trial takes 15 minutes", shown)
    assert "`web_fetch` is not in allow.tools" in shown
    assert "\n-## Try it small\n+## (Simulated wording)\n" in shown
    commits = (git(remote, "log", "--oneline").splitlines() for remote in folder.glob("tmp/*/remotes/*"))
    assert sorted(map(len, commits)) == [1, 1, 1, 2]
    assert bare_project.workspace.calls == []
    assert sorted(path.name for path in folder.iterdir()) == ["sites.toml", "tmp"]


def test_the_demo_runs_the_example_at_the_root_of_the_repository():
    root = Path(__file__).parents[2]

    assert (root / "src/editdesk/cli/templates/example.toml").read_text() == (root / "sites.toml").read_text()
