"""Finding quotations, and judging claims. docs/claims.md gives the method and the data."""

import json
import os
import random
import re
import string
import time
from pathlib import Path

from benchmarks.bench import bench
from editdesk.gate.claims.quotations import Searchable
from tests.support.isolation import start_editdesk
from tests.support.project import until

ARTICLES, CLAIMS_EACH = 6, 10


def matching():
    chance = random.Random(0)
    english = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(5000)]
    japanese = ["".join(map(chr, chance.choices(range(0x3041, 0x3094), k=3))) for _ in range(5000)]
    results = []
    for words, gap in ((english, " "), (japanese, "")):
        for count in (50, 1):
            lines = []
            while sum(len(line.encode()) for line in lines[:100]) * len(lines) < 5_000_000 * 100:
                lines += (
                    f"{gap.join(chance.choices(words, k=20))} {chance.randrange(999)}." for _ in range(100)
                )
            texts = [_as_markdown(lines[n::count], chance) for n in range(count)]
            # Half are absent, which takes longest.
            asked = [(n % count, lines[n] + " not" * (n % 2)) for n in chance.sample(range(len(lines)), 200)]
            began = time.perf_counter()
            pages = [Searchable(text) for text in texts]
            assert sum(pages[page].has(quote) for page, quote in asked) > 50
            results.append(f"{time.perf_counter() - began:.2f} s")
    yield "200 quotations in 5 MB: English in 50 pages, in one; Japanese likewise", ", ".join(results), "1 s"


def wice_quotations():
    chance = random.Random(0)
    found = total = changed = found_changed = 0
    for entry in _wice():
        page = Searchable(_as_markdown(entry["evidence"], chance))
        for index in sorted({n for some in entry["supporting_sentences"] for n in some}):
            quote = entry["evidence"][index]
            total, found = total + 1, found + page.has(quote)
            for figure in re.finditer(r"\d+", quote):
                other = str(int(figure[0]) + chance.choice([1, 2, 10]))
                wrong = quote[: figure.start()] + other + quote[figure.end() :]
                # A page that lists years or scores may really have the changed words.
                if not any(wrong in sentence for sentence in entry["evidence"]):
                    changed, found_changed = changed + 1, found_changed + page.has(wrong)
    yield "WiCE's supporting sentences that are found", f"{found / total:.1%} ({found} of {total})", "99%"
    yield "Those found with one figure changed", f"{found_changed} of {changed}", "0"


def wice_verdicts():
    """This plays research and edit. A model must answer verify's turns, in the folder BENCHMARK_ANSWERS."""
    answers = Path(os.environ["BENCHMARK_ANSWERS"]).absolute()
    chance, half = random.Random(0), ARTICLES * CLAIMS_EACH // 2
    kinds = [[e for e in _wice() if (e["label"] == "supported") is wanted] for wanted in (True, False)]
    # The prompt has been adjusted on the first draw, so the measure takes other claims.
    used = [entry for kind in kinds for entry in chance.sample(kind, half)]
    others = ([entry for entry in kind if entry not in used] for kind in kinds)
    sample = chance.sample([entry for kind in others for entry in chance.sample(kind, half)], 2 * half)
    site = {"languages": ["en"], "revisions": 0, "tools": {"add": ["web_fetch"]}, "gate": {"min_words": 0}}
    phases = {"research": {"tools": ["text_editor", "web_search", "web_fetch"]}, "verify": {"timeout": "2h"}}
    allow = {"tools": ["text_editor", "web_search", "web_fetch"]}
    with bench(ARTICLES, simulate=("--answers", answers), defaults=site, phases=phases, allow=allow) as at:
        at.script(turn_seconds=0)
        log = at.folder / "run.log"
        run = start_editdesk("run", "--all", "--json", folder=at.folder, log=log)
        for number in range(ARTICLES):
            _write_article(answers, number, sample[number * CLAIMS_EACH : (number + 1) * CLAIMS_EACH])
        run.wait()
        records = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    (answers / "records.json").write_text(json.dumps(records))
    claims = [claim for record in records for claim in record["claims"]]
    right = {True: 0, False: 0}
    for entry in sample:
        # A claim of several sentences passes only if each of them does.
        own = [
            c for c in claims if _address(entry) in c["text"] or c["text"] in " ".join(entry["claim"].split())
        ]
        assert own, entry["claim"]
        passes = all(claim["verdict"] != "unsupported" and not claim["doubt"] for claim in own)
        right[entry["label"] == "supported"] += passes is (entry["label"] == "supported")
    detail = f"{right[True]} of {half} supported claims pass, {right[False]} of {half} others are stopped"
    yield "Balanced accuracy of verify on WiCE", f"{sum(right.values()) / 2 / half:.0%} ({detail})", "87%"


def _write_article(answers, number, entries):
    def turn(name):
        return until(lambda: next(answers.glob(f"*-site-{number}-*/*-{name}/message.md"), None), 120).parent

    (pages := turn("research-1") / "pages").mkdir()
    for index, entry in enumerate(entries):
        (pages / f"{index}.md").write_text("\n".join([_address(entry), *entry["evidence"]]))
    about = {"title": "Assorted facts", "description": "Unrelated facts, each with its source."}
    about |= {"slug": "assorted-facts", "category": "facts"}
    proposal = about | {"sources": [_address(entry) for entry in entries]}
    (pages.parent / "research-1-proposal.json").write_text(json.dumps(proposal))
    front = [f"{key}: {json.dumps(value)}" for key, value in about.items()]
    blocks = [f"{entry['claim'].strip()} ([source]({_address(entry)}))" for entry in entries]
    (turn("edit-1") / "edit-1-en.md").write_text(
        "\n".join(["---", *front, "---", "", "\n\n".join(blocks), ""])
    )


def _address(entry):
    return f"https://example.org/{entry['meta']['id']}"


def _wice():
    return [json.loads(line) for line in Path(os.environ["BENCHMARK_WICE"]).read_text().splitlines()]


def _as_markdown(sentences, chance):
    """With emphasis, links, list markers, curly quotation marks and other white space."""
    forms = ["**{}**", "*{}*", "`{}`", "[{}](https://example.com/a_(b)?c=1)", "_{}_", *["{}"] * 25]
    lines = []
    for sentence in sentences:
        curled = re.sub(r'"([^"]*)"', r"“\1”", sentence).replace("'", "’")
        words = (chance.choice(forms).format(word) for word in curled.split())
        text = "".join(word + chance.choice(["\n", "  ", "\u00a0", "\t", *" " * 16]) for word in words)
        lines.append(chance.choice(["- ", "> ", "## ", "", "", ""]) + text)
    return "\n\n".join(lines)
