"""Rules about the shape of the source that import-linter cannot state."""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from editdesk.agents.base import declared_agent
from editdesk.cli.main import app
from editdesk.history.record import RunRecord
from editdesk.history.summary import command_of
from editdesk.policy.jobs import JOBS, SEND_BACK
from editdesk.policy.lockfile import Lockfile, Project
from editdesk.policy.phases import EDIT, PHASES, RESEARCH
from editdesk.policy.plan import resolve
from editdesk.policy.request import Request
from editdesk.runtime.undocumented.api import admitted
from tests.support.policy import config

ROOT = Path(__file__).parents[2]
SOURCES = [path for top in ("src", "flows", "tasks", "deployments") for path in (ROOT / top).rglob("*.py")]
DOCUMENTED = re.compile(
    r"prefect(\.(artifacts|cache_policies|client\..*|exceptions|logging|runtime|states))?"
)


def prefect_modules(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name for name in names if name.partition(".")[0] == "prefect"}


def request_for(job):
    asked = {"slug": "cron", "draft": "k", "note": "-5% is wrong"}
    return Request(
        job=job.name, **{name: text for name, text in asked.items() if f"{{{name}}}" in job.command}
    )


def test_what_prefect_does_not_document_is_imported_in_one_folder():
    modules = {path: prefect_modules(path.read_text()) for path in SOURCES}

    folders = {path.parent.name for path in SOURCES if not all(map(DOCUMENTED.fullmatch, modules[path]))}

    assert folders == {"undocumented"}


def test_no_part_of_a_record_can_be_assigned_to():
    record = RunRecord(site="tea", key="k")

    for part, name in ((record, "outcome"), (record.base, "id")):
        with pytest.raises(ValidationError, match="frozen"):
            setattr(part, name, "failed")


@pytest.mark.parametrize("phase", PHASES, ids=lambda phase: phase.name)
def test_a_phase_is_whole(phase):
    assert re.fullmatch("[a-z]+", phase.name)
    assert "{{ site }}" in phase.template
    assert len(phase.files(["ja", "en"])) == (2 if phase is EDIT else 1)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.flow_name)
def test_a_job_has_its_flow_its_phases_and_a_command_that_goes_on_with_it(job, folder):
    project, request = Project(config({}, folder), Lockfile()), request_for(job)
    record = RunRecord(site="tea", key="-k", job=job.name, request=request.stated)

    plan = resolve(project, "blog", declared_agent(project.config.base), request)
    _, arguments, _ = app.parse_args(command_of(record).removeprefix("editdesk "), exit_on_error=False)

    assert (request.definition, job.flow.name) == (job, job.flow_name)
    assert list(plan.phases) == [phase.name for phase in job.phases]
    assert (arguments.kwargs.get("key"), arguments.kwargs.get("note")) == (
        None if job is SEND_BACK else "-k",
        request.note,
    )


def test_every_job_that_edits_and_verifies_has_every_later_phase():
    for job in (job for job in JOBS if not job.works_by_passage):
        assert {*job.phases, RESEARCH} == set(PHASES)


def test_a_full_worker_still_takes_decisions():
    parameters = [{"site": "a"}, {"site": "b"}, {"draft": "a/k", "note": "Shorter."}, {"draft": "a/k"}]
    scheduled = [
        SimpleNamespace(flow_run=SimpleNamespace(id=n, parameters=p)) for n, p in enumerate(parameters)
    ]

    assert admitted(scheduled, {"under way"}, limit=2) == [scheduled[0], scheduled[3]]
