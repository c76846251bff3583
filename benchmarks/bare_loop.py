"""The yardstick: the same turns and downloads in one session, with no Prefect and no checks.

Usage: bare_loop.py AGENT_ID ENVIRONMENT_ID SITES
"""

import asyncio
import sys

from anthropic import AsyncAnthropic

EDITOR = ["read", "write", "edit", "glob", "grep"]
PHASES = {
    "research": ([*EDITOR, "web_search"], ["proposal.json"]),
    "edit": (EDITOR, ["ja.md", "en.md"]),
    "verify": ([*EDITOR, "bash"], ["verdict.json"]),
}


def toolset(names):
    configs = [{"name": name, "enabled": True} for name in names]
    return [{"type": "agent_toolset_20260401", "default_config": {"enabled": False}, "configs": configs}]


async def one_site(api, agent, environment_id):
    overrides = {"id": agent.id, "version": agent.version, "tools": toolset([*EDITOR, "web_search", "bash"])}
    session = await api.sessions.create(
        agent={"type": "agent_with_overrides", **overrides}, environment_id=environment_id
    )
    async with await api.sessions.events.stream(session.id) as stream:
        events = aiter(stream)
        for phase, (tools, names) in PHASES.items():
            await api.sessions.update(session.id, agent={"tools": toolset(tools)})
            text = "\n".join(f"/mnt/session/outputs/{phase}-1-{name}" for name in names)
            message = {"type": "user.message", "content": [{"type": "text", "text": text}]}
            await api.sessions.events.send(session.id, events=[message])
            while (await anext(events)).type != "session.status_idle":
                pass
            async for file in api.files.list(scope_id=session.id, betas=["managed-agents-2026-04-01"]):
                if file.filename.startswith(phase):
                    await (await api.files.download(file.id)).read()
    await api.sessions.archive(session.id)


async def main(agent_id, environment_id, sites):
    async with AsyncAnthropic() as client:
        agent = await client.beta.agents.retrieve(agent_id)
        await asyncio.gather(*(one_site(client.beta, agent, environment_id) for _ in range(int(sites))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
