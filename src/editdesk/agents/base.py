"""The base agent: as the service has it, or as `setup` would create it."""

from anthropic import omit

from editdesk.agents.service import Service, as_json
from editdesk.agents.wire import read_agent
from editdesk.policy.agent import Agent, Model
from editdesk.policy.config import BaseTable
from editdesk.policy.tools import expand


async def fetch_agent(service: Service, agent_id: str, version: int | None) -> Agent:
    return read_agent(as_json(await service.api.agents.retrieve(agent_id, version=version or omit)))


def declared_agent(table: BaseTable) -> Agent:
    system = table.system or table.system_file
    return Agent("(not set up)", 1, Model(table.model), system=system, tools=expand(table.tools))
