"""What a release has stored must open in every later one. The files under tests/formats are never edited."""

import json
from pathlib import Path

from editdesk.agents.marks import Mark, ending_of, request_of, run_of
from editdesk.articles.drafts import find_draft
from editdesk.policy.config_file import load_config
from editdesk.policy.lock import Project
from editdesk.runtime.store import RecordStore
from tests.support.project import prefect_api, with_prefect

FIRST = Path(__file__).parents[1] / "formats" / "1"


def test_config_lock_and_draft():
    project = Project.of(load_config(FIRST / "sites.toml"))
    draft = find_draft(project.config, "blog/k")

    assert (project.agent_id, project.environment_id, project.skills["style"].version) == (
        "agent_1",
        "env_1",
        "skver_1",
    )
    assert project.config.site("blog").tools.add == ("bash",)
    assert draft.manifest.findings == ("Too short.",)
    assert [article.title for article in draft.articles()] == ["Cron"]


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

    assert record.model_dump(mode="json").items() >= stored.items()
