"""Configs, bases and plans as values."""

from pathlib import Path

from editdesk.policy.agent import Agent, Model
from editdesk.policy.config_file import parse_config
from editdesk.policy.lockfile import Lockfile, Project
from editdesk.policy.plan import resolve
from editdesk.policy.tools import expand
from tests.support.toml import merged, to_toml

MINIMAL = {"base": {}, "allow": {"tools": ["web_search", "bash", "text_editor"]}, "sites": {"blog": {}}}


def config(site=None, folder=Path("/project"), **tables):
    settings = merged(merged(MINIMAL, tables), {"sites": {"blog": site or {}}})
    return parse_config(to_toml(settings), folder / "sites.toml")


def base(**fields):
    return Agent(
        **{
            "id": "agent_1",
            "version": 1,
            "model": Model("sonnet"),
            "tools": expand(["web_search", "text_editor"]),
        }
        | fields
    )


def planned(site=None, on=None, request=None, **tables):
    project = Project(config(site, **tables), Lockfile())
    return project, resolve(project, "blog", on or base(), request)
