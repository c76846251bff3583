"""`report`, `check` and `add`, on generated records, logs and articles."""

import json
import random
import statistics
from datetime import UTC, datetime, timedelta

from benchmarks.bench import bench, measure
from editdesk.history.record import RunRecord, TurnRecord
from editdesk.runtime.records import RecordStore
from tests.support.git import git
from tests.support.project import CLEAN_RUN, with_prefect

MERE_LISTING = """
import asyncio
from prefect.client.orchestration import get_client
from prefect.client.schemas.sorting import ArtifactSort

async def main():
    async with get_client() as client:
        offset = 0
        while page := await client.read_artifacts(sort=ArtifactSort.KEY_ASC, limit=200, offset=offset):
            offset += len(page)

asyncio.run(main())
"""
KANJI = [chr(code) for code in range(0x4E00, 0x4E00 + 1500)]


def report():
    async def fill(client):
        store = RecordStore(client)
        for number in range(10_000):
            moment = datetime.now(UTC) - timedelta(hours=number)
            shared = {
                "turn": 1,
                "round": 1,
                "session_id": "sesn_1",
                "tools": ["text_editor"],
                "mcp_servers": [],
            }
            turns = [TurnRecord(name=name, started_at=moment, **shared) for name in CLEAN_RUN]
            run = {
                "key": str(number),
                "site": f"site-{number % 4}",
                "outcome": "drafted",
                "session_id": "sesn_1",
            }
            await store.save(RunRecord(**run, started_at=moment, phases=turns, cost_usd=0.36))

    with bench(4) as at:
        with_prefect(fill)
        pairs = [(at.editdesk("report").seconds, measure("-c", MERE_LISTING).seconds) for _ in range(3)]
        ours, listing = (statistics.median(column) for column in zip(*pairs, strict=True))
        week = at.editdesk("report", "--since", (datetime.now(UTC) - timedelta(days=7)).date())
    yield "report, 10,000 records", f"{ours / listing:.2f} x ({ours:.1f} s, listing {listing:.1f} s)", "1.5 x"
    yield "report, one week of them", f"{week.seconds:.1f} s", ""


def old_log():
    chance = random.Random(1)
    with bench(prefect=False) as at:
        results = []
        for lines in (100_000, 1_000_000):
            with (at.folder / "old.log").open("w") as log:
                for number in range(lines):
                    moment = datetime(2026, 1, 1) + timedelta(days=365 * number / lines)
                    site, tools = f"site-{chance.randrange(4)}", chance.randrange(2, 4)
                    log.write(
                        f"{moment:%FT%T} [session] site={site} model=(inherit) tools={tools} mcp=mcp-{site}\n"
                    )
            results.append(at.editdesk("report", "--log", "old.log", "--format", "tsv"))
    memory = f"{results[1].megabytes:.0f} MB (a tenth: {results[0].megabytes:.0f} MB)"
    yield "report, a million log lines", f"{results[1].seconds:.1f} s, {memory}", "10 s"


def check():
    seconds = []
    for pairs in (800, 8000):
        site = {
            "repo": "blog",
            "gate": {"polite": True, "url": "/{lang}/{slug}"},
            "path": "{lang}/{slug}.mdx",
        }
        with bench(prefect=False, defaults=site) as at:
            write_articles(at.folder / "blog", pairs)
            seconds.append(at.editdesk("check", "site-0").seconds)
    yield "check, 800 pairs of 10 kB", f"{seconds[0]:.1f} s", "10 s"
    yield "check, ten times as many", f"{seconds[1] / seconds[0]:.1f} x", "15 x"


def large_file():
    """The slowest of many shapes that were tried, each just under the limit of marks and far past it."""
    shapes = ["<a ", "<br a=1 />", "<!--", "[a](", "{:", "{{ a }}", "だ。", "word ", "- a\n"]
    results = []
    for generator in ("hugo", "jekyll", "mdx"):
        site = {"generator": generator, "languages": ["ja"], "gate": {"polite": True}}
        with bench(prefect=False, defaults=site) as at:
            bodies = ["<div a=" + " " * 4_990_000, *(s * (4_990_000 // len(s.encode())) for s in shapes)]
            bodies += [(shape * (49_000 // 4)).ljust(1_600_000, "あ") for shape in shapes]
            for body in bodies:
                (at.folder / "a.md").write_text(f"---\ntitle: a\n---\n{body}", encoding="utf-8")
                results.append(at.editdesk("check", "site-0", "a.md"))
    worst = f"{max(r.seconds for r in results):.1f} s, {max(r.megabytes for r in results):.0f} MB"
    yield f"check, the worst of {len(results)} files of 5 MB", worst, "5 s, 300 MB"


def add():
    with bench(prefect=False) as at:
        write_articles(at.folder / "blog", 800)
        for command in (["init"], ["add", "--all"], ["commit", "--message", "Articles"]):
            git(at.folder / "blog", *command)
        added = at.editdesk("add", "tea", "--repo", f"file://{at.folder}/blog")
    yield "add, 800 pairs of 10 kB", f"{added.seconds:.1f} s, {added.megabytes:.0f} MB", "15 s"


def write_articles(folder, pairs):
    chance = random.Random(1)
    vocabulary = {
        "ja": ["".join(chance.choices(KANJI, k=2)) + chance.choice("のをにがでと") for _ in range(3000)],
        "en": [
            "".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) + " " for _ in range(3000)
        ],
    }
    for language, words in vocabulary.items():
        (folder / language).mkdir(parents=True)
        end = "確認します。" if language == "ja" else "works. "

        def phrase(count, words=words):
            return "".join(chance.choices(words, k=count))

        for number in range(pairs):
            text = (
                f"---\ntitle: {json.dumps(phrase(7), ensure_ascii=False)}\ndescription: {phrase(20)}\n---\n"
            )
            while len(text.encode()) < 10_000:
                link = f"[{phrase(2)}](/{language}/a{chance.randrange(pairs)})"
                text += (
                    f"\n## {phrase(4)}\n\n{phrase(12)}{end}{phrase(5)}**{phrase(1)[:2]}** {phrase(8)}{end}\n"
                )
                text += f"\n{phrase(10)}`code` {link} {phrase(9)}{end}{phrase(14)}{end}\n"
                text += (
                    f"\n- {phrase(6)}\n- <https://example.com/{len(text)}>\n\n```sh\necho {phrase(4)}\n```\n"
                )
            (folder / language / f"a{number}.mdx").write_text(text, encoding="utf-8")
