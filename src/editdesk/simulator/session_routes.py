"""Sessions and their events."""

import asyncio
import json
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from editdesk.simulator import shapes
from editdesk.simulator.answers import Answers
from editdesk.simulator.basics import Json, Refusal, new_id, now, page, within
from editdesk.simulator.configuration import changed, check_networking, patched
from editdesk.simulator.file_routes import mount
from editdesk.simulator.resource_routes import check_skills, new_resource
from editdesk.simulator.script import Departure
from editdesk.simulator.session import Session
from editdesk.simulator.workspace import Served, Workspace

router = APIRouter(prefix="/v1")


@router.post("/sessions")
async def sessions_create(workspace: Served, body: shapes.SessionCreate) -> Json:
    named = body.agent
    reference = shapes.AgentReference(type="agent", id=named) if isinstance(named, str) else named
    agent = workspace.agent(reference.id, reference.version)
    environment = workspace.environments[body.environment_id]
    if agent["archived_at"] or environment["archived_at"]:
        raise Refusal("the agent or the environment is archived")
    departure = workspace.conditions.departure
    if isinstance(reference, shapes.AgentWithOverrides):
        agent = _as_applied(agent, changed(agent, reference), departure)
    check_skills(workspace, agent)
    check_networking(agent, environment)
    for vault_id in body.vault_ids:
        _ = workspace.vaults[vault_id]  # An unknown one is refused.
    resource = new_resource("sesn", "session") | body.model_dump(exclude={"agent"})
    only_on_agents = ("metadata", "created_at", "updated_at", "archived_at")
    resource |= {
        "async_tools": {"type": "disabled"},
        "resources": [],
        "outcome_evaluations": [],
        "stats": {},
        "usage": {},
        "agent": {key: agent[key] for key in agent if key not in only_on_agents},
    }
    if departure == "budget_ignored":
        resource["budget"] = None
    name = f"{len(workspace.sessions) + 1:03} {resource.get('title') or ''} {resource['id'][-4:]}"
    answers = Answers(workspace.answers, name) if workspace.answers else None
    session = Session(resource, body.model_dump(exclude_unset=True), workspace.script, answers)
    mount(workspace, session, body.resources)
    workspace.sessions[resource["id"]] = session
    return session.view()


@router.get("/sessions")
async def sessions_list(workspace: Served, request: Request, agent_id: str | None = None) -> Json:
    query = request.query_params
    statuses = query.getlist("statuses[]")
    matching = [
        session.view()
        for session in workspace.sessions.values()
        if agent_id in (None, session.resource["agent"]["id"])
        and (not statuses or session.status in statuses)
        and within(session.resource["created_at"], query)
    ]
    return workspace.listing(matching, request) | {"prev_page": None}


@router.get("/sessions/{session_id}")
async def sessions_retrieve(workspace: Served, session_id: str) -> Json:
    return workspace.sessions[session_id].view()


@router.post("/sessions/{session_id}")
async def sessions_update(workspace: Served, session_id: str, body: shapes.SessionUpdate) -> Json:
    session = workspace.sessions[session_id]
    resource = session.resource
    before = dict(session.resource)
    if resource["archived_at"] or (session.status == "terminated" and (body.agent or body.budget)):
        raise Refusal("the session is terminated or archived")
    if body.agent:
        if session.status == "running":
            raise Refusal("the agent cannot be updated while session is running")
        agent = changed(resource["agent"], body.agent)
        check_networking(agent, workspace.environments[resource["environment_id"]])
        if workspace.conditions.departure != "swap_ignored":
            resource["agent"] = agent
        session.ledger["swaps"] += 1
    if "budget" in body.model_fields_set:
        session.set_budget(body.budget)
    resource["metadata"] = patched(resource["metadata"], body.metadata)
    resource["title"] = body.title or resource["title"]
    if changes := {key: value for key, value in resource.items() if before[key] != value}:
        session.emit("session.updated", **changes)
    return session.view()


@router.post("/sessions/{session_id}/archive")
async def sessions_archive(workspace: Served, session_id: str) -> Json:
    session = workspace.sessions[session_id]
    if session.status == "running":
        raise Refusal("cannot archive while session is running")
    session.resource["archived_at"] = session.resource["archived_at"] or now()
    return session.view()


@router.post("/sessions/{session_id}/events")
async def events_send(workspace: Served, session_id: str, body: shapes.Send) -> Json:
    session = workspace.sessions[session_id]
    return {"data": [session.receive(event) for event in body.events]}


@router.get("/sessions/{session_id}/events")
async def events_list(workspace: Served, request: Request, session_id: str) -> Response:
    query = request.query_params
    types = query.getlist("types[]")
    bounds = dict(query)
    session = workspace.sessions[session_id]
    events = [event for event in session.history if within(event["processed_at"], bounds)]
    if workspace.conditions.lists_queued:
        events += session.unread
    events = [event for event in events if not types or event["type"] in types]
    ordered = events[::-1] if query.get("order") == "desc" else events
    listed = page(ordered, query, 1000, workspace.conditions.page_size)
    workspace.events_served += len(listed["data"])
    return JSONResponse(listed)


@router.get("/sessions/{session_id}/events/stream")
async def events_stream(workspace: Served, session_id: str) -> Response:
    frames = _frames(workspace, workspace.sessions[session_id])
    # Start listening before the headers go out, or an event could fall between the two.
    await anext(frames)
    return StreamingResponse(frames, media_type="text/event-stream")


def _as_applied(base: Json, overridden: Json, departure: Departure | None) -> Json:
    if departure == "tools_not_overridden":
        return overridden | {"tools": base["tools"], "mcp_servers": base["mcp_servers"]}
    if departure == "effort_ignored":
        return overridden | {"model": overridden["model"] | {"effort": base["model"]["effort"]}}
    return overridden


async def _frames(workspace: Workspace, session: Session) -> AsyncIterator[str]:
    def frame(event: Json) -> str:
        workspace.events_served += 1
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"

    manner = workspace.conditions.stream
    events: asyncio.Queue[Json] = asyncio.Queue()
    if manner != "pings":
        session.listeners.add(events)
    try:
        yield ""
        while True:
            try:
                async with asyncio.timeout(1):
                    event = await events.get()
            except TimeoutError:
                yield "event: ping\ndata: {}\n\n"
                continue
            if manner == "broken":
                yield "event: agent.message\ndata: {not json\n\n"
            if manner == "unknown":
                yield frame({"id": new_id("sevt"), "type": "session.mood_changed", "processed_at": now()})
            yield frame(event)
            if manner == "replay" and event["type"] == "user.message":
                for old in session.history[:]:
                    if old["id"] == event["id"]:
                        break
                    yield frame(old)
            if manner == "cut" and event["type"] == "span.model_request_start":
                return
    finally:
        session.listeners.discard(events)
