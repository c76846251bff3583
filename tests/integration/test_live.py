"""`live_within`, against a web server that stands for the blog's host."""

import asyncio

import pytest

from editdesk.engine.live import wait_until_live
from editdesk.engine.recorder import Recorder
from editdesk.history.record import RunRecord
from editdesk.policy.config_file import load_config
from tests.support import memory
from tests.support.git import Remote
from tests.support.project import CLEAN_RUN, cli, until
from tests.support.reviews import Reviews
from tests.support.web import web_server


class Host:
    def __init__(self):
        self.asked, self.answers = [], [(404, {})]

    def __call__(self, request):
        self.asked.append(request.path)
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]


@pytest.fixture
def host(bare_project):
    with web_server(host := Host()) as port:
        host.url = f"http://127.0.0.1:{port}"
        gate = {"url": f"{host.url}/{{lang}}/{{slug}}"}
        bare_project.configure_site(repo="remote.git", publish="push", live_within="0.3s", gate=gate)
        yield host


def waited(project, url, **fields):
    record = RunRecord(site=project.site, key="k", url=url, **{"outcome": "published"} | fields)
    recorder = Recorder(memory.Records(), record)
    asyncio.run(wait_until_live(load_config(), recorder))
    return recorder.record


@pytest.mark.parametrize(
    ("answers", "is_live"),
    [
        ([(404, {}), (503, {}), (200, {})], True),
        ([(301, {"location": "/ja/cron/"}), (200, {})], True),
        ([(302, {"location": "/"}), (200, {}), (404, {})], False),
        ([(302, {"location": "/ja/cron"})], False),
    ],
)
def test_only_the_page_itself_counts_as_an_answer(bare_project, host, answers, is_live):
    host.answers = answers
    bare_project.configure_site(live_within="30s" if is_live else 0)

    assert waited(bare_project, f"{host.url}/ja/cron").is_live is is_live


def test_nothing_is_awaited_that_cannot_come(bare_project, host):
    address = f"{host.url}/ja/cron"

    unmerged = waited(bare_project, address, branch=f"editdesk/{bare_project.site}/cron")
    hostless, drafted = waited(bare_project, "/ja/cron"), waited(bare_project, address, outcome="drafted")

    assert (host.asked, {unmerged.is_live, hostless.is_live, drafted.is_live}) == ([], {None})
    assert "Set gate.url to the whole address" in hostless.warnings[0]


@pytest.mark.slow
def test_a_page_that_does_not_answer_is_told_of_and_costs_nothing_more(project, host, notifications):
    remote = Remote(project.folder)

    result = project.run("--topic", "Cron")

    record, state, summary = Reviews(project).site_run()
    assert (result.record["is_live"], record["outcome"], state["name"]) == (False, "published", "NotLive")
    told = (result.err, state["message"], summary, notifications[0]["message"])
    assert all(f"{host.url}/ja/cron has not answered" in text for text in told)
    assert [run["key"] for run in cli("status", "--json").record["failed"]] == ["k"]

    assert (project.run().record["is_live"], len(notifications)) == (False, 1)
    host.answers = [(200, {})]
    assert project.run().record["is_live"] is True
    assert (project.phases, len(remote.subjects())) == (CLEAN_RUN, 2)
    assert (Reviews(project).site_run()[1]["name"], cli("status", "--json").record["failed"]) == (
        "Completed",
        [],
    )


@pytest.mark.slow
def test_an_approval_waits_for_the_page_too(project, host):
    Remote(project.folder)
    project.run("--draft-only")
    host.answers = [(404, {}), (200, {})]

    assert host.asked == []
    assert cli("review", "approve", "k", "--json").record["is_live"] is True
    assert "where it is live" in Reviews(project).site_run()[1]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [2, 9], ids=["Ctrl-C", "kill -9"])
def test_a_run_that_is_stopped_while_it_waits_stays_published(project, host, number):
    remote = Remote(project.folder)
    project.configure_site(live_within="10m")
    process = project.start()
    until(lambda: host.asked)

    process.send(number)
    process.result()

    assert project.records()["k"]["outcome"] == "published"
    host.answers = [(200, {})]
    assert project.run().record["is_live"] is True
    assert (project.phases, len(remote.subjects())) == (CLEAN_RUN, 2)


def test_doctor_says_when_the_setting_can_have_no_effect(bare_project, host):
    Remote(bare_project.folder)
    assert "live_within" not in cli("doctor").out

    bare_project.configure_site(gate={"url": "/{lang}/{slug}"})

    assert "live_within has no effect" in cli("doctor").out
