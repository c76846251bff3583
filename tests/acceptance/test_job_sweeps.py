"""Cuts a repair, a fix and both kinds of revision at each of their HTTP calls, and around the push."""

from collections import Counter

import pytest

from tests.support.jobs import BOLD, BY_CODE, CERTAIN, MENDED, blog, post, waiting
from tests.support.project import CLEAN_RUN, until

pytestmark = pytest.mark.slow

_ANY_JOB = {"sessions.list": 2, "agents.retrieve": 1, "sessions.create": 2, "sessions.archive": 2}
_ANY_JOB |= {"events.stream": 2, "events.list": 2, "files.upload": 3, "files.delete": 3}
CALLS = {
    "repair": _ANY_JOB | {"sessions.update": 2, "events.send": 4, "files.list": 5, "files.download": 4},
    "fix": _ANY_JOB | {"sessions.update": 2, "events.send": 3, "files.list": 4, "files.download": 3},
    "revise": _ANY_JOB | {"sessions.update": 2, "events.send": 3, "files.list": 4, "files.download": 3},
    "send back": _ANY_JOB | {"sessions.update": 2, "events.send": 2, "files.list": 4, "files.download": 3},
}
CALLS["revise"] |= {"files.upload": 5, "files.delete": 5}  # The article is mounted in both sessions.
CALLS["send back"] |= {"sessions.retrieve": 2, "events.list": 4}  # These read the first run's evidence.
CALLS["send back"] |= {"files.upload": 5, "files.delete": 5}  # Its pages are mounted in both sessions.
PHASES = {
    "repair": ["research", "edit", "edit", "verify"],
    "fix": ["edit", "edit", "verify"],
    "revise": CLEAN_RUN,
    "send back": [*CLEAN_RUN, "edit", "verify"],
}
EACH_CALL = [
    (job, name, skip) for job in CALLS for name, count in CALLS[job].items() for skip in range(count)
]
# The other jobs' sweeps and the plain run's cover a repair's first and last calls.
EACH_CALL = [
    call for call in EACH_CALL if call[0] != "repair" or call[1] in ("events.send", "files.download")
]


def prepare(project, job):
    remote = blog(
        project, {"ja/tea.md": post("Tea", BOLD, f"- {BOLD}", CERTAIN, "終わりに。")}, languages=["ja"]
    )
    if job == "send back":
        project.run("--draft-only")
        project.workspace.calls.clear()
        return remote, ["review", "revise", f"{project.site}/k", "--note", "Shorter.", "--json"]
    if job != "revise":
        project.mishap("flawed" if job == "repair" else "missing_id", "edit")
    words = {"repair": ["run"], "fix": ["fix"], "revise": ["revise", "--note", "Shorter."]}[job]
    return remote, [*words, project.site, *["tea"] * (job == "revise"), "--key", "k", "--json"]


def assert_done_once(project, remote, job, record):
    is_draft, text = job == "send back", b"".join(remote.files().values()).decode()
    assert (record["outcome"], record["reason"]) == ("drafted" if is_draft else "published", None)
    assert (project.phases, len(project.sessions)) == (PHASES[job], 2 + 2 * is_draft)
    assert (len(remote.subjects()), len(waiting(project))) == (2 - is_draft, is_draft)
    assert text.count(MENDED) == {"repair": 1, "fix": 2}.get(job, 0)
    assert text.count(BY_CODE) == (job == "fix")
    assert text.count("a script added") == (job == "revise")
    assert all(session["archived_at"] for session in project.sessions)


@pytest.mark.parametrize("job", CALLS)
def test_the_sweep_knows_every_call_of_the_job(project, job):
    project.configure(service={"listing_lag": 0})
    remote, command = prepare(project, job)

    assert_done_once(project, remote, job, project.start_command(*command).result().record)

    assert Counter(call["operation"] for call in project.workspace.calls) == CALLS[job]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("job", "operation", "skip"), EACH_CALL)
def test_kill_9_at_each_call_and_then_the_same_command(project, job, operation, skip, side):
    """After a call the disk is wiped too, except where it holds the draft that the command names."""
    remote, command = prepare(project, job)
    project.fault(operation, "hang", skip=skip, after=side == "after")
    process = project.start_command(*command)
    until(lambda: any("fault" in call for call in project.workspace.calls))
    process.kill()
    if job == "send back":
        # By its slug, the name leads to the new draft once that is in place.
        command[2] = waiting(project)[0]["draft"] if side == "after" else command[2]
    elif side == "after":
        project.wipe()

    assert_done_once(project, remote, job, project.start_command(*command).result().record)


def kill_in_hook(project, remote, hook, command):
    reached, go = project.folder / "reached", project.folder / "go"
    wait = f"for _ in $(seq 600); do [ -e {go} ] && break; sleep 0.1; done"
    script = remote.hook(hook, f"touch {reached}; {wait}; exit 1")
    process = project.start_command(*command)
    until(reached.exists)
    process.kill()
    script.unlink()
    go.touch()


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
@pytest.mark.parametrize("job", ["fix", "revise"])
def test_kill_9_on_either_side_of_the_push(project, job, hook):
    remote, command = prepare(project, job)

    kill_in_hook(project, remote, hook, command)

    assert_done_once(project, remote, job, project.start_command(*command).result().record)


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_kill_9_on_either_side_of_the_push_of_a_fix_that_needs_no_agent(project, hook):
    remote = blog(project, {"ja/tea.md": post("Tea", CERTAIN)}, languages=["ja"])
    command = ["fix", project.site, "--key", "k", "--json"]

    kill_in_hook(project, remote, hook, command)
    record = project.start_command(*command).result().record

    assert (record["outcome"], len(remote.subjects()), project.sessions) == ("published", 2, [])
