"""What the owner sees of an article's claims, after a run whose turns were answered in a folder."""

import json
import re
import threading
from pathlib import Path

import html5lib
import pyromark

from editdesk.drafts.folders import Folders
from editdesk.drafts.review_page import review_page
from editdesk.history.record import RunRecord
from editdesk.policy.config_file import load_config
from tests.support.jobs import GATE
from tests.support.project import cli, until

PAGE = "https://tea.example/brewing"
TRAP = "<img src=https://evil.example/a.png> ![b](https://evil.example/b.png) \x1b[31m"
FRONT = {"title": "Tea", "description": "How to brew it.", "slug": "tea", "category": "guides"}
CLAIMS = {
    "It is best at 80 degrees.": {"verdict": "supported", "url": PAGE, "quote": f"Use 80 degrees {TRAP}"},
    "Wait 120 seconds.": {"verdict": "derived", "url": PAGE, "quote": "for 2 minutes", "why": "2 × 60"},
    "It keeps for 9 days.": {"verdict": "supported", "url": PAGE, "quote": "It keeps for 9 days"},
    "Pour 3 cups.": {"verdict": "own"},
}


def play_the_agent(answers):
    def turn(name):
        return until(lambda: next(answers.glob(f"*/*-{name}/message.md"), None)).parent

    (turn("research-1") / "pages").mkdir()
    (turn("research-1") / "pages" / "one.md").write_text(
        f"\ufeff{PAGE}\r\nUse 80 degrees {TRAP} for 2 minutes."
    )
    (turn("research-1") / "research-1-proposal.json").write_text(json.dumps(FRONT | {"sources": [PAGE]}))
    front = "".join(f'{key}: "{value}"\n' for key, value in FRONT.items())
    (turn("edit-1") / "edit-1-en.md").write_text(f"---\n{front}---\n\n{' '.join(CLAIMS)}\n")
    for name in ("verify-1", "verify-2"):
        listed = json.loads(re.search(r"(?s)```json(.*)```", (turn(name) / "message.md").read_text())[1])
        claims = {one["id"]: CLAIMS[one["text"]] for one in listed}
        verdict = {"ok": True, "findings": ["The ending is abrupt."], "claims": claims}
        (turn(name) / f"{name}-verdict.json").write_text(json.dumps(verdict))


def test_the_review_begins_with_what_needs_a_look_and_shows_each_quotation_as_text(project):
    tools = ["web_search", "web_fetch", "text_editor"]
    project.configure(allow={"tools": tools}, phases={"research": {"tools": tools}})
    project.configure_site(languages=["en"], gate=GATE, tools={"add": ["web_fetch"]})
    project.workspace.answers = answers = project.folder / "answers"
    agent = threading.Thread(target=play_the_agent, args=(answers,))
    agent.start()
    record = project.run().record
    agent.join()

    shown = cli("review", "show", project.site, "tea").out
    [draft] = Folders(load_config()).open()
    page = review_page(draft, RunRecord(**record), load_config().site(project.site))
    document = html5lib.parse(pyromark.html(page), namespaceHTMLElements=False)

    assert "for 2 minutes" in next(answers.glob("*/*-verify-1/uploads/sources.md")).read_text()
    for text in (shown, "".join(document.itertext())):
        order = [
            "9 days",
            "not in that source",
            "120 seconds",
            "2 × 60",
            "abrupt",
            "80 degrees",
            "<img src",
            "3 cups",
        ]
        assert sorted(order, key=text.index) == order
        assert (PAGE in text, "\x1b" in text) == (True, False)
    assert [node.tag for node in document.iter() if node.tag in ("img", "a")] == []

    path = Path(record["outputs"][0])
    path.write_text(path.read_text().replace("best at 80", "best at 90"))
    shown = cli("review", "show", project.site, "tea").out
    assert ("edited since it was verified" in shown, "Use 80" in shown, "2 × 60" in shown) == (
        True,
        False,
        True,
    )
