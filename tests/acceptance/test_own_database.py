"""Commands on the project's own database, each as a real process."""

import asyncio
import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from prefect.client.orchestration import PrefectClient

from editdesk.locks import site_lock
from editdesk.runtime.history import History
from editdesk.runtime.server_reader import ServerReader
from editdesk.runtime.undocumented.database import Database
from tests.support.git import Remote
from tests.support.own_server import DATABASE, command, restore, sql
from tests.support.project import CLEAN_RUN, until

pytestmark = pytest.mark.slow


def test_a_backup_under_serve_restores_the_totals_and_an_edited_draft(serve):
    project, remote = serve.project, Remote(serve.project.folder)
    project.configure_site(repo=str(remote.path))
    serve.start().wait_for(serve.trigger(topic="Cron"), "Completed")
    article = project.folder / "drafts" / project.site / "cron" / "en.md"
    article.write_text(article.read_text() + "\nA line of my own.\n")

    assert "Run records: 1. Waiting drafts: 1." in command("backup", "copy.db").out

    (other := project.folder / "other").mkdir()
    for name in ("sites.toml", "sites.lock"):
        shutil.copy(project.folder / name, other)
    restore(project.folder / "copy.db", other)
    for asked in (
        ["report", "--format", "json"],
        ["report", "--by", "site", "--format", "json"],
        ["status", "--json"],
    ):
        assert command(*asked, folder=other).record == command(*asked).record
    assert command("review", "list", "--json", folder=other).record["draft"] == f"{project.site}/cron"
    assert command("review", "approve", "cron", "--json", folder=other).record["outcome"] == "published"
    assert "A line of my own." in (remote.pull() / "content/en/cron.md").read_text()
    assert os.environ["ANTHROPIC_API_KEY"].encode() not in (project.folder / "copy.db").read_bytes()


def test_a_run_that_was_still_to_come_in_the_backup_is_not_paid_for_again(serve):
    project, due = serve.project, datetime.now(UTC) + timedelta(hours=1)
    later = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": due.isoformat()}}}
    flow_run_id = serve.start().api(f"/deployments/{serve.deployment()}/create_flow_run", later)["id"]
    command("backup", "copy.db")
    past = f"{datetime.now(UTC) - timedelta(minutes=1):%F %T.%f}"
    for database in (DATABASE, "copy.db"):
        sql(database, "UPDATE flow_run SET next_scheduled_start_time = ?1, expected_start_time = ?1", past)
        sql(
            database,
            "UPDATE flow_run_state SET state_details = json_set(state_details, '$.scheduled_time', ?)",
            past + "Z",
        )
    serve.wait_for(flow_run_id, "Completed")
    serve.process.terminate()
    serve.process.wait()

    restore("copy.db", project.folder)
    serve.start().wait_for(flow_run_id, "Completed")

    assert (len(project.writers), project.phases) == (1, CLEAN_RUN)
    assert [record["cost_usd"] for record in project.records(serve.api_url).values()] == [0.36]


def test_the_database_and_the_server_give_the_same_answers(serve):
    project = serve.project
    project.configure_site(schedule="40 7 1 1 *", timezone="Asia/Tokyo")
    serve.start().wait_for(serve.trigger(topic="Cron", key="a"), "Completed")
    serve.wait_for(serve.trigger(site="unknown"), "Failed")
    serve.api(
        f"/deployments/{serve.deployment()}/schedules", [{"schedule": {"interval": 9e6}, "active": False}]
    )
    serve.api("/artifacts/", {"key": "run-2020-01-01-newer", "type": "run-record", "data": {"format": 2}})
    project.mishap("hang", "edit")
    running = serve.trigger(topic="Flaky tests", key="b")
    until(lambda: len(project.records(serve.api_url).get("b", {}).get("phases", [])) == 2, 90)

    async def answers(reader):
        history, since = History(reader), datetime.now(UTC) - timedelta(days=1)
        [deployment] = await reader.deployments("editdesk-site")
        flow_run = await reader.flow_run(running)
        flow_run.labels.pop("editdesk.beat")
        deployment.schedules.sort(key=lambda schedule: schedule.active)
        return [
            [outline async for outline in history.outlines()],
            history.unreadable,
            [outline async for outline in history.outlines(since.date(), site=project.site)],
            await history.with_key("a"),
            await history.records_of([(project.site, "a"), (project.site, "none")]),
            await history.waiting(),
            await history.drafts_of([(project.site, "a"), (project.site, "none")]),
            await reader.variables([f"editdesk-{site_lock(project.site)}", "none"]),
            await reader.failed_flow_runs("editdesk-site", since),
            flow_run,
            deployment,
        ]

    async def both():
        async with PrefectClient(serve.api_url, auth_string=serve.secret) as client:
            return await answers(Database(DATABASE.absolute())), await answers(ServerReader(client))

    from_file, from_server = asyncio.run(both())

    assert from_file == from_server
    assert all(from_file)
    (other := project.folder / "other").mkdir()
    shutil.copy("sites.toml", other)
    through_api = command(
        "status", "--json", folder=other, PREFECT_API_URL=serve.api_url, PREFECT_API_AUTH_STRING=serve.secret
    )
    assert command("status", "--json").record == through_api.record


def test_stray_files_neither_steer_nor_crash_a_command(serve):
    project, elsewhere = serve.project, serve.project.folder / "elsewhere.db"
    moved = f"sqlite+aiosqlite:///{elsewhere}"
    variables = f"PREFECT_API_URL=http://127.0.0.1:9/api\nPREFECT_SERVER_DATABASE_CONNECTION_URL={moved}\n"
    Path(".env").write_text(f"# 設定\n{variables}", encoding="shift_jis")
    Path("prefect.toml").write_text(f'server.database.connection_url = "{moved}"\nclient.max_retries = "x"\n')
    Path("pyproject.toml").write_text("[tool.prefect\n")

    assert command("run", project.site, "--topic", "Cron").status == 0
    serve.start().wait_for(serve.trigger(topic="Flaky tests"), "Completed")
    assert command("review", "reject", "cron", PREFECT_API_URL=serve.api_url).status == 0

    assert (command("report", "--format", "json").record["total"], elsewhere.exists()) == (2, False)
    assert command("doctor").out.count("Its settings are ignored") == 3


def test_doctor_warns_of_a_serve_that_was_started_to_delete_old_runs(serve):
    os.environ[name := "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED"] = "events,flow_runs"
    serve.start()
    del os.environ[name]

    assert "warning  records: Prefect's vacuum deletes old runs" in command("doctor").out


def test_after_a_lull_an_edit_and_a_trigger_are_still_noticed(serve):
    project = serve.project
    serve.start().wait_for(serve.trigger(topic="Cron"), "Completed")
    time.sleep(35)  # Each of the worker's loops has then seen the last change.
    article = project.folder / "drafts" / project.site / "cron" / "en.md"

    article.write_text(article.read_text() + "\nA line of my own.\n")

    until(lambda: "A line of my own." in str(project.artifacts("draft-copy", url=serve.api_url)), 40)
    assert serve.api("/work_pools/editdesk", method="GET")["status"] == "READY"
    serve.wait_for(serve.trigger(topic="Flaky tests"), "Completed")


def test_a_restore_beside_the_drafts_keeps_later_edits_and_decisions(bare_project):
    bare_project.setup()
    for topic in ("Cron", "Flaky tests"):
        command("run", bare_project.site, "--topic", topic)
    command("backup", "old.db")
    article = Path("drafts", bare_project.site, "cron", "en.md")
    article.write_text(edited := article.read_text() + "\nA line of my own.\n")
    command("backup", "new.db")
    command("review", "reject", "flaky-tests")

    restore("old.db", bare_project.folder)

    assert [draft["title"] for draft in command("status", "--json").record["waiting"]] == ["Cron"]
    assert (command("review", "approve", "cron").status, article.read_text()) == (0, edited)


def test_edits_beside_a_typed_secret_are_warned_of_and_come_back_without_it(bare_project):
    bare_project.setup()
    command("run", bare_project.site, "--topic", "Cron")
    article = Path("drafts", bare_project.site, "cron", "en.md")
    article.write_text(article.read_text() + "\nMine: postgres://me:hunter2@db\n")

    assert "looks like a secret" in command("backup", "copy.db").err

    shutil.rmtree("drafts")
    restore("copy.db", bare_project.folder)
    assert command("review", "show", "cron").status == 0
    assert "Mine: postgres://[withheld-1]db" in article.read_text()


@pytest.mark.parametrize("title", ["日本語 #1 50% why?x", "my%20blogs"])
def test_a_project_in_an_oddly_named_folder(bare_project, title):
    bare_project.setup()
    (odd := bare_project.folder / title).mkdir()
    for name in ("sites.toml", "sites.lock"):
        shutil.copy(name, odd)

    assert command("run", bare_project.site, folder=odd).status == 0

    assert "Run records: 1." in command("backup", "a?b.db", folder=odd).out
