"""Runs, beside the bare loop."""

import itertools
import os
import statistics
import time

from benchmarks.bench import bench, measure
from benchmarks.reading import write_articles
from editdesk.deployments.server.secret import server_secret
from tests.support.git import git
from tests.support.isolation import SECRET, free_port, start_editdesk
from tests.support.project import prefect_api, until

LIFTED = {"sessions": 200, "requests_per_minute": 1_000_000}
# A topic that clashed with an earlier draft's would add a turn.
RUN = ("run", "site-0", "--allow-similar")


def one_site():
    with bench() as at:
        # The server builds each of its routes the first time that it is called.
        at.script(turn_seconds=0)
        at.editdesk(*RUN)
        at.script()
        pairs, gaps = [], []
        for _ in range(3):
            bare, since = at.bare_loop(1), time.time()
            pairs.append((at.editdesk(*RUN).seconds, bare.seconds))
            ledger = at.ledger(since)
            gaps += [b["sent_at"] - a["ended_at"] for a, b in itertools.pairwise(ledger["turns"])]
        ours, bare = (statistics.median(column) for column in zip(*pairs, strict=True))
        yield "One site, whole process", f"{ours / bare:.2f} x ({ours:.1f} s, bare {bare:.1f} s)", "1.10 x"
        yield "Turn's end to next prompt, median", f"{statistics.median(gaps) * 1000:.0f} ms", "250 ms"
        yield "Requests in a clean run", str(len(ledger["calls"])), "35"

        since = time.time()
        at.script([{"kind": "slow", "phase": "edit", "amount": 120}], turn_seconds=0)
        at.editdesk(*RUN)
        more = len(at.ledger(since)["calls"]) - len(ledger["calls"])
        yield "More requests per minute of waiting", f"{more / 2:.1f}", "4"


def large_blog():
    site = {"repo": "blog", "path": "{lang}/{slug}.mdx", "gate": {"polite": True, "url": "/{lang}/{slug}"}}
    with bench(defaults=site) as at:
        write_articles(at.folder / "blog", 800)
        for command in (["init"], ["add", "--all"], ["commit", "--message", "Articles"]):
            git(at.folder / "blog", *command)
        at.script(turn_seconds=2)
        gaps = []
        for _ in range(4):
            since = time.time()
            at.editdesk(*RUN)
            turns = at.ledger(since)["turns"]
            gaps.append([b["sent_at"] - a["ended_at"] for a, b in itertools.pairwise(turns)])
    # The first run warms up the server.
    topic, gate = (f"{statistics.median(column) * 1000:.0f} ms" for column in zip(*gaps[1:], strict=True))
    yield (
        "Turn's end to next prompt with 1,600 articles: after research, after edit",
        f"{topic}, {gate}",
        "250 ms",
    )


def _all_sites(at, sites):
    since = time.time()
    ours, ledger = at.editdesk("run", "--all"), at.ledger(since)
    finished = sum("editdesk_outcome" in session["metadata"] for session in ledger["sessions"])
    return ours, ledger["calls"], sites - finished


def two_hundred():
    with bench(200, limits=LIFTED) as at:
        bare = at.bare_loop(200)
        ours, calls, failed = _all_sites(at, 200)
    ratio = f"{ours.seconds / bare.seconds:.2f} x ({ours.seconds:.1f} s, bare {bare.seconds:.1f} s)"
    yield "200 sites at once", ratio, "1.5 x"
    yield "200 sites: memory, failures", f"{ours.megabytes:.0f} MB, {failed}", "400 MB, 0"
    yield "200 sites: requests a site", f"{len(calls) / 200:.1f}", "35"
    return ours, calls


def two_thousand():
    small, small_calls = yield from two_hundred()
    with bench(2000, limits=LIFTED) as at:
        large, calls, failed = _all_sites(at, 2000)
    shares = f"{large.seconds / small.seconds / 10:.2f} x, {len(calls) / len(small_calls) / 10:.2f} x"
    yield "2,000 sites: time and requests a site, against 200", shares, "1.2 x"
    yield "2,000 sites: memory, failures", f"{large.megabytes:.0f} MB, {failed}", ""


def rate_limit():
    with bench(200, limits={"sessions": 200}) as at:
        at.script(requests_per_minute=600)
        ours, calls, failed = _all_sites(at, 200)
    refused = sum(call["status"] == 429 for call in calls) / len(calls)
    yield (
        "200 sites at 600 a minute: failures, 429s",
        f"{failed}, {refused:.2%} ({ours.seconds:.0f} s)",
        "0, 1%",
    )


def many_events():
    with bench() as at:
        results = []
        for characters in (10, 4000):
            flood = {"kind": "flood", "phase": "edit", "amount": 50_000, "text": "x" * characters}
            at.script([flood], turn_seconds=0)
            since, served = time.time(), at.ledger()["events_served"]
            ours, ledger = at.editdesk("run", "site-0", "--topic", f"{characters}"), at.ledger(since)
            results.append(
                (ours.megabytes, (ledger["events_served"] - served) / ledger["sessions"][0]["events"])
            )
    yield "50,000 events: fetches of each", f"{max(fetches for _, fetches in results):.2f}", "about 1"
    yield (
        "50,000 events: memory at 10 B and 4 kB each",
        " and ".join(f"{mb:.0f} MB" for mb, _ in results),
        "equal",
    )


def start_up():
    with bench(4, prefect=False) as at:
        commands = (["-c", "import anthropic"], ["-m", "editdesk", "--help"], ["-m", "editdesk", "plan"])
        rounds = [[measure(*command, folder=at.folder).seconds for command in commands] for _ in range(7)]
        sdk, help_, plan = (statistics.median(column) for column in zip(*rounds, strict=True))
    yield (
        "--help, against importing the SDK",
        f"{help_ / sdk:.2f} x ({help_:.2f} s, SDK {sdk:.2f} s)",
        "0.5 x",
    )
    yield "plan, against importing the SDK", f"{plan / sdk:.2f} x ({plan:.2f} s)", "1.6 x"
    yield "demo, cold", f"{measure('-m', 'editdesk', 'demo').seconds:.0f} s", "45 s"


def trigger():
    with bench(prefect=False) as at:
        at.script(turn_seconds=0)
        port, log, delays = free_port(), at.folder / "serve.log", []
        serve = start_editdesk("serve", "--port", port, folder=at.folder, log=log, PREFECT_API_URL=None)
        try:
            until(lambda: "Ctrl-C" in log.read_text(), 120)
            url = f"http://127.0.0.1:{port}/api"
            os.environ["PREFECT_API_AUTH_STRING"] = server_secret(at.folder)
            deployment = prefect_api("/deployments/name/editdesk-site/site-0", method="GET", url=url)
            for _ in range(5):
                time.sleep(5)
                since = time.time()
                prefect_api(f"/deployments/{deployment['id']}/create_flow_run", {}, url=url)
                turns = until(lambda since=since: at.ledger(since)["turns"], 90)
                delays.append(turns[0]["sent_at"] - since)
        finally:
            os.environ["PREFECT_API_AUTH_STRING"] = SECRET
            serve.terminate()
            serve.wait()
    yield (
        "Trigger to first prompt",
        f"median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s",
        "8 s",
    )


def deploy():
    with bench(200, defaults={"schedule": "40 7 * * *"}) as at:
        first = at.editdesk("deploy", "--pool", "bench")
        again = statistics.median(at.editdesk("deploy", "--pool", "bench").seconds for _ in range(3))
    yield "deploy of 200 unchanged sites", f"{again:.1f} s (first time {first.seconds:.0f} s)", "5 s"
