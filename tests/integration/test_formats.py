"""What a release has stored must open in every later one. The files under tests/formats are never edited."""

import json
from pathlib import Path

import pytest

from editdesk.agents.marks import Mark, ending_of, request_of, run_of
from editdesk.drafts.folders import Folders
from editdesk.drafts.migration import read_draft
from editdesk.policy.config_file import load_config
from editdesk.policy.lockfile import Project
from editdesk.runtime.records import RecordStore
from tests.support.project import CLEAN_RUN, prefect_api, until, with_prefect

FIRST = Path(__file__).parents[1] / "formats" / "1"


def test_config_lock_and_draft():
    project = Project.of(load_config(FIRST / "sites.toml"))
    draft = Folders(project.config).of_run(("blog", "k"))

    assert (project.agent_id, project.environment_id, project.skills["style"].version) == (
        "agent_1",
        "env_1",
        "skver_1",
    )
    assert project.config.site("blog").tools.add == ("bash",)
    assert draft.findings == ("Too short.",)
    assert [article.title for article in draft.articles] == ["Cron"]


def test_the_copy_of_a_waiting_draft_becomes_that_draft_again(bare_project):
    draft = Folders(load_config()).write(read_draft(json.loads((FIRST / "copy.json").read_text())))

    assert draft.is_whole
    assert draft.paths["en"].read_bytes() == (FIRST / "drafts/blog/cron/en.md").read_bytes()


def test_a_draft_of_format_2_and_its_folder_are_one_value(bare_project):
    second = FIRST.with_name("2")
    stored = read_draft(json.loads((second / "stored.json").read_text()))

    here = Folders(load_config()).read(*second.glob("drafts/tea/*"))

    assert (stored.status, stored.review.decision, stored.is_whole) == ("replaced", "revised", True)
    assert here.without_secrets() == stored


def test_marks_on_a_session():
    session = json.loads((FIRST / "session.json").read_text())
    request = request_of(session["metadata"])

    assert run_of(session["metadata"]) == ("blog", "k")
    assert (request.topic, request.add_tools, request.draft_only) == ("Cron", ("bash",), True)
    assert ending_of(session["metadata"]).outcome == "held"
    assert Mark.of(session["message"]).label == "edit-2"


def test_a_run_record_is_found_and_loses_no_field(prefect_server):
    artifact = json.loads((FIRST / "artifact.json").read_text())
    stored = artifact["data"] = artifact["data"] | {"from_a_later_release": 1}
    prefect_api("/artifacts/", artifact)

    record = with_prefect(lambda client: RecordStore(client).find(stored["site"], stored["key"]))

    assert record.model_dump(mode="json", exclude_unset=True).items() >= stored.items()


@pytest.mark.on_both_ports
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_session_that_the_first_release_left_half_done_is_finished_without_paying_twice(project, turns):
    """The metadata and the messages are those that the first release sent."""
    sent, sessions = json.loads((FIRST / "half_done.json").read_text()), project.sdk.sessions
    session = sessions.create(
        agent=project.agent_id,
        environment_id=Project.of(load_config()).environment_id,
        metadata=sent["metadata"] | {"editdesk_site": project.site},
        budget={"type": "limit", "max_list_cost": {"amount": "300", "currency": "USD"}},
    )
    for turn in sent["turns"][:turns]:
        until(lambda: all(earlier["ended_at"] for earlier in project.turns))
        configs = [{"name": name, "enabled": True} for name in turn["tools"]]
        toolset = {"type": "agent_toolset_20260401", "default_config": {"enabled": False}, "configs": configs}
        sessions.update(session.id, agent={"tools": [toolset]})
        message = {"type": "user.message", "content": [{"type": "text", "text": turn["text"]}]}
        sessions.events.send(session.id, events=[message])

    result = project.run()

    assert (result.record["outcome"], project.phases) == ("drafted", CLEAN_RUN)
    # That release's verdict judged no claim, so the article would not be pushed unattended.
    assert any("went unjudged" in warning for warning in result.record["warnings"]) == (turns == 3)
    assert (result.record["topic"], result.record["cost_usd"]) == ("Cron and time zones", 0.36)
