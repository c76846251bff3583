"""What a change to an existing text costs. It is in bytes, since the simulator's tokens are made up."""

import json
import os
import random
import subprocess
import sys
import time

import tomlkit

from benchmarks.bench import bench
from benchmarks.reading import write_articles
from tests.support.git import git
from tests.support.jobs import BOLD, CERTAIN

RULES = ("--rule", "broken-ending", "--rule", "unrendered-bold")


def repair():
    """The simulator's article is as short as the gate allows."""
    paragraph = ""
    shares = []
    for _ in range(2):
        with bench() as at:
            flaw = {"kind": "flawed", "phase": "edit", "language": "ja", "text": paragraph + BOLD}
            at.script([flaw], turn_seconds=0)
            since = time.time()
            at.editdesk("run", "site-0", "--topic", "Cron and time zones")
            # The second time, the flaw ends a copy of the article's longest paragraph.
            paragraph = max(next(at.folder.glob("drafts/*/*/ja.md")).read_text().split("\n"), key=len)
            first, second = (_written(at.ledger(since), turn) for turn in (1, 2))
            shares.append(f"{second / first:.1%} ({second} B of {first:,} B)")
    yield "One finding against the first edit: alone, in the longest paragraph", ", ".join(shares), "5%"


def revision():
    """One paragraph changes in each language. The script also adds a line of its own to each."""
    with bench(defaults={"repo": "remote.git", "publish": "push", "path": "{lang}/{slug}.md"}) as at:
        git(at.folder, "init", "--bare", "remote.git")
        at.script(turn_seconds=0)
        at.editdesk("run", "site-0", "--topic", "Cron")
        size = _written(at.ledger(), 1)
        changes = {
            "「結果を比べる」という段階": "「結果を比べる」段階",
            "time to compare the": "time to weigh the",
        }
        at.script([{"kind": "careless", "phase": "edit", "replace": changes}], turn_seconds=0)
        since = time.time()
        assert at.editdesk("revise", "site-0", "cron", "--note", "Reword the comparison.").status == 0
        ledger = at.ledger(since)
    written, turns = _written(ledger, 1), ledger["turns"]
    copies = sum(turn["text"].count("take the time to plan for failure") for turn in turns)
    yield (
        "Revising one paragraph, against the article",
        f"{written / size:.1%} ({written} B of {size:,} B)",
        "15%",
    )
    yield "Times that an unchanged paragraph is sent", str(copies), "1"


def own_fixes():
    """On the repository that BENCHMARK_BLOG names, or else on 800 generated pairs with 564 faults."""
    with bench(prefect=False) as at:
        source = os.environ.get("BENCHMARK_BLOG") or _faulty_blog(at.folder / "blog")
        git(at.folder, "clone", "--bare", source, "remote.git")
        at.editdesk("add", "blog", "--repo", at.folder / "remote.git")
        config = at.folder / "sites.toml"
        settings = tomlkit.parse(config.read_text())
        settings["sites"]["blog"].update(publish="push", languages=["ja", "en"])
        config.write_text(settings.as_string())
        before, withheld = (
            _findings(at),
            {n: os.environ.pop(n) for n in ("ANTHROPIC_API_KEY", "PREFECT_API_URL")},
        )
        try:
            seconds = at.editdesk("fix", "blog", *RULES).seconds
        finally:
            os.environ.update(withheld)
        mended = before - _findings(at)
    result = f"{mended / before:.1%} ({mended} of {before}), {seconds:.0f} s"
    yield "fix with no key: findings mended, whole process", result, "95%, 60 s"


def _written(ledger, turn):
    written = ledger["sessions"][0]["written"].items()
    return sum(size for name, size in written if name.startswith(f"edit-{turn}-"))


def _faulty_blog(folder):
    write_articles(folder, 800)
    for path in random.Random(1).choices(sorted(folder.glob("ja/*")), k=282):
        path.write_text(f"{path.read_text()}\n{CERTAIN}\n")
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Articles"]):
        git(folder, *command)
    return folder


def _findings(at):
    command = [sys.executable, "-m", "editdesk", "check", "blog", "--json", *RULES]
    return len(
        list(map(json.loads, subprocess.run(command, cwd=at.folder, capture_output=True).stdout.splitlines()))
    )
