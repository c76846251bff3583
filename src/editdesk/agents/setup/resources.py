"""`editdesk setup`: makes the base agent, the environment and the skills match sites.toml.

Each is found on the service by a mark that it carries, so sites.lock is a cache: losing it, or a
reply, creates nothing twice.
"""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import AsyncIterable, Awaitable, Callable
from pathlib import Path
from typing import Any

import anthropic
from attrs import define

from editdesk.agents import wire
from editdesk.agents.base import declared_agent
from editdesk.agents.service import Json, Service, as_json
from editdesk.agents.setup.skill_files import read_skill
from editdesk.errors import ServiceError, UsageError
from editdesk.policy.config import Config
from editdesk.policy.deltas import diff
from editdesk.policy.lockfile import Entry, Lockfile, content_hash, write_lockfile
from editdesk.policy.tools import BUILT_IN, collapse
from editdesk.waiting import poll

Find = Callable[[], Awaitable[Json | None]]


@define
class Step:
    subject: str
    action: str
    """`create`, `update` or `keep`."""
    apply: Callable[[], Awaitable[None]]
    """Makes the change, and puts the result into the lockfile."""
    differences: list[str]


class Setup:
    def __init__(
        self, service: Service, config: Config, lock: Lockfile, *, overwrite: bool, interrupted: bool
    ) -> None:
        """`interrupted`: an earlier call may have created things that listings do not show yet."""
        self._service = service
        self._config = config
        self._lock = lock
        self._overwrite = overwrite
        self._patience = service.listing_lag if interrupted else 0
        self._mark = {"editdesk": "1", "editdesk_base": config.base.name}

    async def steps(self) -> list[Step]:
        """Reads everything, so that a conflict stops the whole before any of it is changed."""
        base = self._config.base
        skills = {name: table.path for name, table in self._config.skills.items() if table.path}
        steps = [] if base.agent_id else [await self._agent()]
        if not base.environment_id:
            steps.append(await self._environment())
        return steps + [await self._skill(name, path) for name, path in skills.items()]

    async def apply(self, step: Step) -> None:
        before = self._lock.model_copy(deep=True)
        await step.apply()
        if self._lock != before:
            write_lockfile(self._config, self._lock)

    async def _agent(self) -> Step:
        service = self._service
        base = self._config.base
        wanted = declared_agent(base)
        if unknown := [tool for tool in wanted.tools if tool not in BUILT_IN]:
            known = ", ".join(collapse(BUILT_IN))
            where = f"{self._config.path}: base.tools"
            raise UsageError(f"{where}: there is no tool `{unknown[0]}`. Use: {known}.")
        body: Json = {"name": base.name, "model": base.model, "system": wanted.system}
        body |= wire.tools_and_servers(wanted)
        digest = content_hash(body)

        def marks(version: int) -> dict[str, Any]:
            # The mark names the version that this write makes, so a later version shows a change by others.
            return self._mark | {"editdesk_sha256": digest, "editdesk_version": str(version)}

        def find() -> Awaitable[Json | None]:
            return self._marked("agent", service.api.agents.list(limit=100))

        found = await self._existing(self._lock.agent, service.api.agents.retrieve, find)

        async def create() -> Json:
            return as_json(await service.unrepeated.agents.create(**body, metadata=marks(1)))

        async def update() -> Json:
            assert found
            version = found["version"]
            cleared: Any = {"skills": [], **({"multiagent": None} if found.get("multiagent") else {})}
            try:
                updated = await service.unrepeated.agents.update(
                    found["id"], **body, **cleared, version=version, metadata=marks(version + 1)
                )
            except anthropic.ConflictError as error:
                cause = f"Somebody changed agent {found['id']} just now."
                raise ServiceError(f"{cause} Run setup again.") from error
            return as_json(updated)

        async def updated() -> Json | None:
            assert found
            agent = as_json(await service.api.agents.retrieve(found["id"]))
            return agent if agent["version"] > found["version"] and is_ours(agent) else None

        def is_ours(agent: Json) -> bool:
            return bool(agent["metadata"].get("editdesk_version") == str(agent["version"]))

        current = found and is_ours(found) and found["metadata"].get("editdesk_sha256") == digest
        differences = [f"model: {base.model}", f"tools: {', '.join(collapse(wanted.tools))}"]
        if found:
            differences = [] if current else _agent_differences(found, body | {"id": "", "version": 0})
            if not is_ours(found) and not self._overwrite:
                raise ServiceError(
                    f"Somebody else changed agent {found['id']}: it is at version {found['version']}, "
                    f"and setup wrote version {found['metadata'].get('editdesk_version')}. "
                    f"Setup would make these changes: {'; '.join(differences)}. "
                    "To keep the agent as it is, set base.agent_id to its id. "
                    "To replace it with what sites.toml says, run `editdesk setup --overwrite`."
                )

        async def apply() -> None:
            agent = found or await service.once(create, find)
            if found and not current:
                agent = await service.once(update, updated)
            self._lock.agent = Entry(id=agent["id"], sha256=digest, version=str(agent["version"]))

        return Step(f"agent {base.name}", _action(found, bool(current)), apply, differences)

    async def _environment(self) -> Step:
        service = self._service
        base = self._config.base
        networking: Any = {"type": "unrestricted"}
        if base.allowed_hosts is not None:
            networking = {
                "type": "limited",
                "allowed_hosts": sorted(base.allowed_hosts),
                "allow_mcp_servers": True,
            }
        cloud: Any = {"type": "cloud", "networking": networking}
        marks: Any = self._mark

        def find() -> Awaitable[Json | None]:
            return self._marked("environment", service.api.environments.list(limit=100))

        async def create() -> Json:
            made = await service.unrepeated.environments.create(name=base.name, config=cloud, metadata=marks)
            return as_json(made)

        found = await self._existing(self._lock.environment, service.api.environments.retrieve, find)
        has = {key: found["config"].get("networking", {}).get(key) for key in networking} if found else {}
        current = networking == {k: sorted(v) if isinstance(v, list) else v for k, v in has.items()}

        async def apply() -> None:
            environment = found or await service.once(create, find)
            if found and not current:
                await service.api.environments.update(found["id"], config=cloud)
            self._lock.environment = Entry(id=environment["id"], sha256=content_hash(cloud))

        limited = f"limited to {', '.join(base.allowed_hosts or ()) or 'MCP'}"
        changes = [f"networking: {'unrestricted' if base.allowed_hosts is None else limited}"]
        return Step(f"environment {base.name}", _action(found, current), apply, [] if current else changes)

    async def _skill(self, name: str, folder: Path) -> Step:
        service = self._service
        locked = self._lock.skills.get(name)
        local = read_skill(name, folder)
        files = local.contents
        hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
        digest = content_hash(hashes)
        upload = [(f"{local.name}/{path}", content) for path, content in files.items()]
        # A skill has no metadata, so its display name is the mark.
        title = f"{name} (editdesk: {self._config.base.name})"

        async def find() -> Json | None:
            skills = service.api.skills.list(source="custom", limit=100)
            return _single("skill", [as_json(skill) async for skill in skills if skill.display_name == title])

        async def create() -> Json:
            return as_json(await service.unrepeated.skills.create(files=upload, display_name=title))

        found = await self._existing(locked, service.api.skills.retrieve, find)
        if found and locked and (locked.version, locked.sha256) == (found["latest_version_id"], digest):
            stored = hashes
        else:
            stored = await self._stored_hashes(found) if found else {}
        if found and stored != hashes:
            last = await service.api.skills.versions.retrieve(
                found["latest_version_id"], skill_id=found["id"]
            )
            if last.name != local.name:
                cause = f"{folder / 'SKILL.md'}: name = {local.name!r}, but a skill keeps its first name."
                fix = f"Put {last.name!r} back, or rename [skills.{name}] to make a new skill."
                raise UsageError(f"skills.{name}.path: {cause} {fix}")

        async def add_version() -> str:
            assert found
            return (await service.unrepeated.skills.versions.create(found["id"], files=upload)).id

        async def added() -> str | None:
            assert found
            latest = (await service.api.skills.retrieve(found["id"])).latest_version_id
            return latest if latest != found["latest_version_id"] else None

        async def apply() -> None:
            skill = found or await service.once(create, find)
            version = skill["latest_version_id"]
            if found and stored != hashes:
                version = await service.once(add_version, added)
            self._lock.skills[name] = Entry(id=skill["id"], sha256=digest, version=version)

        changed = [f"~{path}" for path in hashes if stored.get(path, hashes[path]) != hashes[path]]
        differences = [*diff(list(stored), list(hashes)), *changed]
        return Step(f"skill {name}", _action(found, stored == hashes), apply, differences)

    async def _stored_hashes(self, skill: Json) -> dict[str, str]:
        try:
            versions = self._service.api.skills.versions
            reply = await versions.download(skill["latest_version_id"], skill_id=skill["id"])
            with zipfile.ZipFile(io.BytesIO(await reply.read())) as archive:
                paths = [path for path in archive.namelist() if not path.endswith("/")]
                return {p.partition("/")[2]: hashlib.sha256(archive.read(p)).hexdigest() for p in paths}
        except (anthropic.NotFoundError, anthropic.PermissionDeniedError, zipfile.BadZipFile):
            return {}  # Some credentials may not download a version. One more version costs nothing.

    async def _existing(
        self, locked: Entry | None, retrieve: Callable[[str], Awaitable[anthropic.BaseModel]], find: Find
    ) -> Json | None:
        if locked:
            with contextlib.suppress(anthropic.NotFoundError):
                resource = as_json(await retrieve(locked.id))
                if not resource.get("archived_at"):
                    return resource
        found = await poll(find, self._patience)
        if found is None:
            self._patience = 0  # One wait covers the listing lag of all the other resources too.
        return found

    async def _marked(self, kind: str, listing: AsyncIterable[anthropic.BaseModel]) -> Json | None:
        resources = [as_json(resource) async for resource in listing]
        ours = [found for found in resources if self._mark.items() <= (found.get("metadata") or {}).items()]
        return _single(kind, ours)


def _single(kind: str, matches: list[Json]) -> Json | None:
    if len(matches) > 1:
        ids = ", ".join(match["id"] for match in matches)
        fix = "Name one by id in sites.toml."
        raise ServiceError(f"More than one {kind} carries this project's name: {ids}. {fix}")
    return matches[0] if matches else None


def _action(found: Json | None, current: bool) -> str:
    return "create" if found is None else "keep" if current else "update"


def _agent_differences(found: Json, body: Json) -> list[str]:
    has = wire.read_agent(found)
    wanted = wire.read_agent(body | {"model": {"id": body["model"]}})
    changes = {
        "name": diff([found["name"]], [body["name"]]),
        "model": diff([has.model.id], [wanted.model.id]),
        "system": ("~text",) if has.system != wanted.system else (),
        "tools": diff(has.tools, wanted.tools, collapse),
        "mcp_servers": diff(has.server_names, ()),
        "skills": diff([skill.id for skill in has.skills], ()),
    }
    return [f"{name}: {' '.join(change)}" for name, change in changes.items() if change] or ["settings only"]
