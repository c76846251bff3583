"""The engine's ports in memory, so that the engine can be tested without Prefect."""

import asyncio
import json
import math
from datetime import UTC, datetime
from uuid import uuid4

from attrs import evolve

from editdesk.agents.service import connect, explained
from editdesk.drafts.migration import read_draft
from editdesk.drafts.ports import TooLarge
from editdesk.engine.attempt import Attempt
from editdesk.engine.batch import Batch
from editdesk.engine.launch import Launch
from editdesk.engine.ports import Ports
from editdesk.errors import TurnFailed
from editdesk.history.outline import Outline
from editdesk.locks import Lock


class Records:
    def __init__(self):
        self.saved = {}

    async def find(self, site, key):
        return self.saved.get((site, key))

    async def latest(self, site, count):
        return [record for record in reversed(self.saved.values()) if record.site == site][:count]

    async def latest_of_many(self, sites):
        return {site: await self.latest(site, 3) for site in sites}

    async def outlines(self, since=None, *, site=None):
        for record in list(self.saved.values()):
            await asyncio.sleep(0)
            if site in (None, record.site):
                yield Outline.of(record)

    async def save(self, record):
        await asyncio.sleep(0)
        self.saved[record.site, record.key] = record

    async def save_summary(self, record, texts):
        await asyncio.sleep(0)

    restate = save_summary


class Store:
    """It keeps JSON, as the server does."""

    is_shared = False

    def __init__(self, records):
        self.saved, self.listed, self.most_characters = {}, set(), math.inf
        self._records = records

    async def waiting(self):
        return list((await self.drafts_of(self.listed)).values())

    async def drafts_of(self, runs):
        return {run: read_draft(json.loads(text)) for run, text in self.saved.items() if run in runs}

    async def records_of(self, runs):
        return {run: record for run, record in self._records.saved.items() if run in runs}

    async def put(self, draft, is_first=False):
        await asyncio.sleep(0)
        if sum(map(len, draft.texts.values())) > self.most_characters:
            raise TooLarge
        self.saved[draft.run] = draft.model_dump_json()
        self.listed |= {draft.run} if draft.is_open else set()

    async def retire(self, draft):
        self.listed.discard(draft.run)


class Reviews:
    def __init__(self):
        self.asked, self.pages = {}, {}

    async def exist(self):
        return True

    async def questions(self):
        return {run: {question} for run, question in self.asked.items()}

    async def ask(self, draft, question, page):
        self.asked[draft.run], self.pages[draft.run] = question, page

    async def withdraw(self, run, news):
        self.asked.pop(run, None)


class Locks:
    def __init__(self):
        self.held = {}

    async def take(self, name, key=None):
        await asyncio.sleep(0)
        if name in self.held:
            return None
        self.held[name] = (Lock(uuid4()), key or "")
        return self.held[name][0]

    async def holder(self, name):
        return self.held[name][1] if name in self.held else None

    async def is_held(self, lock):
        await asyncio.sleep(0)
        return any(held.id == lock.id for held, _ in self.held.values())

    async def release(self, lock):
        self.held = {name: entry for name, entry in self.held.items() if entry[0].id != lock.id}


class Schedule:
    def __init__(self):
        self.over, self.successor = set(), False

    async def is_under_way(self, flow_run_id):
        return flow_run_id not in self.over

    async def has_successor(self):
        return self.successor


def new_ports():
    return Ports(records := Records(), Locks(), Store(records), Reviews(), Schedule(), new_launch())


def new_launch(**fields):
    moment = datetime.now(UTC)
    return Launch(uuid4(), **{"due": moment, "started_at": moment} | fields)


async def attempt(config, site, request, ports, steps, launch=None, listen=lambda record, event: None):
    async with connect(config, needs_key=False) as service:
        batch = Batch(config, [site], request, evolve(ports, launch=launch or new_launch()), service)
        return await Attempt(batch, site, listen).make(steps)


def as_plain_call(function, name, retries=0, delay=0):
    """Runs a step as a function and not as a task. The engine bounds the retries by itself."""

    async def call(*arguments):
        while True:
            try:
                with explained():
                    return await function(*arguments)
            except TurnFailed as failure:
                if not failure.may_retry:
                    raise

    return call
