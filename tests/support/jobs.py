"""Fixes, revisions and decisions, through the command line or on the ports in memory."""

import asyncio
import contextlib
import threading

from editdesk.drafts.decisions import Decisions
from editdesk.drafts.store import Drafts
from editdesk.flows.fix import fix_articles
from editdesk.flows.revise import revise_article
from editdesk.flows.send_back import revise_draft
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from tests.support import memory
from tests.support.git import Remote
from tests.support.project import cli

BOLD, MENDED = "設定は**必須です。", "設定は必須です。"
"""A fault that only the agent can mend, and what the simulator's script makes of it."""
CERTAIN, BY_CODE = "設定は**「必須」**にしましました。", "設定は「**必須**」にしました。"
GATE = {"min_chars": 0, "min_words": 0}


def post(title, *blocks, front=""):
    head = f"---\ntitle: {title}\ndescription: About {title}\ndate: 2026-01-05\n{front}---\n"
    return head + "".join(f"\n{block}\n" for block in blocks)


def blog(project, files, **site):
    settings = {"repo": "remote.git", "publish": "push", "path": "{lang}/{slug}.md", "generator": "markdown"}
    project.configure_site(**{"gate": GATE} | settings | site)
    return Remote(project.folder, files)


def fix(project, key="k", rules=(), limit=None):
    if project.ports:
        return _attempt(project, fix_articles, Request.of(job="fix", key=key, rules=rules, limit=limit))
    options = [f"--rule={rule}" for rule in rules] + ([f"--limit={limit}"] if limit else [])
    return cli("fix", project.site, "--key", key, "--json", *options).record


def revise(project, slug, note="Add the new price.", key="k"):
    if project.ports:
        return _attempt(project, revise_article, Request.of(job="revise", key=key, slug=slug, note=note))
    return cli("revise", project.site, slug, "--note", note, "--key", key, "--json").record


def send_back(project, name, note="Make it shorter."):
    if not project.ports:
        return cli("review", "revise", project.site, name, "--note", note, "--json").record
    request = _decide(project, name, lambda decisions, draft: decisions.request_to_send_back(draft, note))
    return _attempt(project, revise_draft, request)


def approve(project, name):
    if not project.ports:
        return cli("review", "approve", project.site, name, "--json").record
    return _decide(project, name, Decisions.approve).model_dump(mode="json")


def waiting(project):
    return cli("review", "list", project.site, "--json").lines


@contextlib.contextmanager
def during(project, phase, action):
    """The action is taken while a turn of the phase is under way."""

    def act():
        with holding:
            project.wait_for_turn(phase)
            action()

    holding = contextlib.ExitStack()
    holding.enter_context(project.holding(phase))
    thread = threading.Thread(target=act)
    thread.start()
    yield
    thread.join()


def _attempt(project, steps, request):
    attempt = memory.attempt(load_config(), project.site, request, project.ports, steps)
    return asyncio.run(attempt).model_dump(mode="json")


def decisions_in_memory(project, config=None):
    ports = project.ports
    return Decisions(Drafts(config or load_config(), ports.store, ports.reviews, ports.records, ports.locks))


def _decide(project, name, decision):
    async def deciding():
        decisions = decisions_in_memory(project)
        return await decision(decisions, await decisions.find(f"{project.site}/{name}"))

    return asyncio.run(deciding())
