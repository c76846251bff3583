"""Rules about the shape of the source that import-linter cannot state."""

import ast
import re
from pathlib import Path

import pytest
from attrs import fields

from editdesk.agents.transcript import Transcript, Turn
from editdesk.history.record import RunRecord
from editdesk.policy.lockfile import Lockfile, Project
from editdesk.policy.phases import EDIT, PHASES, VERIFY
from editdesk.policy.plan import resolve

ROOT = Path(__file__).parents[2]
SOURCES = [path for top in ("src", "flows", "tasks", "deployments") for path in (ROOT / top).rglob("*.py")]


def files_that_change(owner, attributes):
    """The files that assign to such an attribute of something called `owner`, or call a method that does."""
    changed = re.compile(rf"\b_?(?:{owner})(?:\.\w+)*\.(?:{'|'.join(attributes)})$")
    found = set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text())):
            is_call = isinstance(node, ast.Attribute) and node.attr in (
                "append",
                "add",
                "clear",
                "pop",
                "update",
            )
            if isinstance(node, ast.Attribute | ast.Subscript) and (
                is_call or isinstance(node.ctx, ast.Store)
            ):
                target = node.value if is_call or isinstance(node, ast.Subscript) else node
                found |= {path.name} if changed.search(ast.unparse(target)) else set()
    return found


def files_with(pattern):
    return {path.name for path in SOURCES if re.search(pattern, path.read_text())}


def test_only_the_recorder_writes_a_record():
    assert files_that_change("record|previous|other", RunRecord.model_fields) == set()
    assert files_with(r"record\.model_copy\(update=fields|(?:records|store)\.save") == {"recorder.py"}


def test_only_the_transcript_changes_itself():
    attributes = [*vars(Transcript()), *(field.name for field in fields(Turn))]

    assert files_that_change("transcript|turn", attributes) == {"transcript.py"}


def test_prefects_private_api_is_used_in_one_module():
    modules = r"_|settings\b|server\b|context\b|workers\b|events\.worker|logging\.handlers"
    private = rf"client\.request\(|prefect\.(?:{modules})"

    assert files_with(private) == {"private_api.py"}


@pytest.mark.parametrize("phase", PHASES, ids=lambda phase: phase.name)
def test_a_phase_is_whole(phase):
    assert re.fullmatch("[a-z]+", phase.name)
    assert "{{ site }}" in phase.template
    assert len(phase.files(["ja", "en"])) == (2 if phase is EDIT else 1)


def test_a_plan_has_only_the_phases_of_its_job(folder):
    from editdesk.agents.base import declared_agent
    from tests.support.policy import config

    project = Project(config({}, folder), Lockfile())

    assert list(resolve(project, "blog", declared_agent(project.config.base), job=[EDIT, VERIFY]).phases) == [
        "edit",
        "verify",
    ]
