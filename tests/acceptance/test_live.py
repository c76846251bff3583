"""The one test that spends money. It runs only with `-m live` and a key in EDITDESK_LIVE_API_KEY."""

import os

import pytest

from tests.support.project import cli
from tests.support.toml import to_toml


@pytest.mark.live
def test_one_short_article_on_the_live_service(folder, prefect_server):
    if not os.environ.get("EDITDESK_LIVE_API_KEY"):
        pytest.skip("EDITDESK_LIVE_API_KEY is not set")
    os.environ["ANTHROPIC_API_KEY"] = os.environ["EDITDESK_LIVE_API_KEY"]
    os.environ["ANTHROPIC_BASE_URL"] = os.environ.get("EDITDESK_LIVE_BASE_URL", "https://api.anthropic.com")
    site = {"languages": ["en"], "revisions": 0, "system_append": "Keep the article under 200 words."}
    settings = {
        "base": {"name": "editdesk-smoke-test", "model": "claude-haiku-4-5"},
        "allow": {"tools": ["web_search", "text_editor"]},
        "limits": {"usd_per_run": 0.5},
        "sites": {"smoke": site | {"gate": {"min_words": 50}}},
    }
    (folder / "sites.toml").write_text(to_toml(settings))
    assert cli("setup").status == 0

    record = cli("run", "smoke", "--topic", "What a cron expression means", "--json").record

    assert record["outcome"] in ("drafted", "held"), record["reason"]
    assert {"research", "edit"} <= {turn["name"] for turn in record["phases"]}
    assert 0 < record["cost_usd"] < 1
    assert cli("run", "smoke", "--key", record["key"], "--json").record["session_id"] == record["session_id"]
