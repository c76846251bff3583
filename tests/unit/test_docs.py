"""The manual's links lead somewhere, and it names every command."""

import re
from pathlib import Path

import pytest

from editdesk.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page_and_the_reference_has_every_command():
    readme, reference = (ROOT / "README.md").read_text(), (ROOT / "docs/commands.md").read_text()

    assert [page for page in PAGES if f"({page.relative_to(ROOT)})" not in readme] == [ROOT / "README.md"]
    assert [
        name for name in app if not name.startswith("-") and not re.search(f"\\| `{name}[ `]", reference)
    ] == []
