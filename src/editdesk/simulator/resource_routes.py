"""Agents, environments, skills, vaults and models."""

import io
import re
import zipfile

import yaml
from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from editdesk.simulator import shapes
from editdesk.simulator.basics import Json, Refusal, new_id, now
from editdesk.simulator.configuration import changed, patched
from editdesk.simulator.workspace import ById, Served, Workspace

router = APIRouter(prefix="/v1")

_MODELS = (
    *("claude-opus-5-6", "claude-sonnet-5-6", "claude-opus-5-5", "claude-sonnet-5-5"),
    *("claude-opus-5", "claude-opus-4-8", "claude-haiku-4-5-20251001"),
)
_ALIASES = {"claude-haiku-4-5": "claude-haiku-4-5-20251001"}


def new_resource(prefix: str, kind: str) -> Json:
    return {
        "id": new_id(prefix),
        "type": kind,
        "metadata": {},
        "created_at": now(),
        "updated_at": now(),
        "archived_at": None,
    }


def check_skills(workspace: Workspace, agent: Json) -> None:
    for skill in agent["skills"]:
        if skill["type"] == "custom":
            _skill_version(workspace, skill["skill_id"], skill["version"])


@router.post("/agents")
async def agents_create(workspace: Served, body: shapes.AgentCreate) -> Json:
    blank: Json = new_resource("agent", "agent") | {
        "system": None,
        "tools": [],
        "mcp_servers": [],
        "skills": [],
        "multiagent": None,
        "execution_identity": {"type": "service_account"},
    }
    agent: Json = changed(blank, body) | {"version": 1, "metadata": patched({}, body.metadata)}
    check_skills(workspace, agent)
    workspace.agents[agent["id"]] = [agent]
    return agent


@router.get("/agents")
async def agents_list(workspace: Served, request: Request) -> Json:
    return workspace.listing([versions[-1] for versions in workspace.agents.values()], request)


@router.get("/agents/{agent_id}")
async def agents_retrieve(workspace: Served, agent_id: str, version: int | None = None) -> Json:
    return workspace.agent(agent_id, version)


@router.post("/agents/{agent_id}")
async def agents_update(workspace: Served, agent_id: str, body: shapes.AgentUpdate) -> Json:
    current = workspace.agent(agent_id)
    if current["archived_at"]:
        raise Refusal("the agent is archived")
    if body.version not in (None, current["version"]):
        raise Refusal(f"the agent is at version {current['version']}", 409)
    agent = changed(current, body) | {"metadata": patched(current["metadata"], body.metadata)}
    check_skills(workspace, agent)
    if agent != current:
        workspace.agents[agent_id].append(agent | {"version": current["version"] + 1, "updated_at": now()})
    return workspace.agent(agent_id)


@router.post("/agents/{agent_id}/archive")
async def agents_archive(workspace: Served, agent_id: str) -> Json:
    return _archived(workspace.agents[agent_id][-1])


@router.post("/environments")
async def environments_create(workspace: Served, body: shapes.EnvironmentCreate) -> Json:
    environment: Json = new_resource("env", "environment") | {"config": _cloud(shapes.Cloud(type="cloud"))}
    workspace.environments[environment["id"]] = environment
    return await environments_update(workspace, environment["id"], body)


@router.get("/environments")
async def environments_list(workspace: Served, request: Request) -> Json:
    return workspace.listing(workspace.environments.values(), request)


@router.get("/environments/{environment_id}")
async def environments_retrieve(workspace: Served, environment_id: str) -> Json:
    return workspace.environments[environment_id]


@router.post("/environments/{environment_id}")
async def environments_update(workspace: Served, environment_id: str, body: shapes.EnvironmentUpdate) -> Json:
    environment = workspace.environments[environment_id]
    environment |= body.model_dump(include={"name", "description"}, exclude_none=True)
    environment["metadata"] = patched(environment["metadata"], body.metadata)
    if isinstance(body.config, shapes.Cloud):
        environment["config"] = _cloud(body.config)
    elif body.config:
        environment["config"] = body.config.model_dump()
    return environment


@router.post("/environments/{environment_id}/archive")
async def environments_archive(workspace: Served, environment_id: str) -> Json:
    return _archived(workspace.environments[environment_id])


@router.post("/skills")
async def skills_create(workspace: Served, request: Request) -> Json:
    skill: Json = new_resource("skill", "skill") | {"source": {"type": "custom"}}
    version = await _upload(workspace, request, skill)
    skill["display_name"] = (await request.form()).get("display_name") or version["name"]
    workspace.skills[skill["id"]] = skill
    return skill


@router.get("/skills")
async def skills_list(workspace: Served, request: Request) -> Json:
    return workspace.listing(workspace.skills.values(), request)


@router.get("/skills/{skill_id}")
async def skills_retrieve(workspace: Served, skill_id: str) -> Json:
    return workspace.skills[skill_id]


@router.post("/skills/{skill_id}/versions")
async def skills_versions_create(workspace: Served, request: Request, skill_id: str) -> Json:
    return await _upload(workspace, request, workspace.skills[skill_id])


@router.get("/skills/{skill_id}/versions/{version}")
async def skills_versions_retrieve(workspace: Served, skill_id: str, version: str) -> Json:
    return _skill_version(workspace, skill_id, version)[0]


@router.get("/skills/{skill_id}/versions/{version}/content")
async def skills_versions_download(workspace: Served, skill_id: str, version: str) -> Response:
    return Response(_skill_version(workspace, skill_id, version)[1], media_type="application/zip")


@router.post("/vaults")
async def vaults_create(workspace: Served, body: shapes.VaultCreate) -> Json:
    vault = new_resource("vlt", "vault") | body.model_dump()
    workspace.vaults[vault["id"]], workspace.credentials[vault["id"]] = vault, []
    return vault


@router.get("/vaults/{vault_id}")
async def vaults_retrieve(workspace: Served, vault_id: str) -> Json:
    return workspace.vaults[vault_id]


@router.post("/vaults/{vault_id}/credentials")
async def vaults_credentials_create(workspace: Served, vault_id: str, body: shapes.CredentialCreate) -> Json:
    auth = body.auth.model_dump(exclude={"token"})
    credential = new_resource("vcrd", "vault_credential") | {"vault_id": vault_id, "auth": auth}
    workspace.credentials[vault_id].append(credential)
    return credential


@router.get("/vaults/{vault_id}/credentials")
async def vaults_credentials_list(workspace: Served, request: Request, vault_id: str) -> Json:
    return workspace.listing(workspace.credentials[vault_id], request)


def _archived(resource: Json) -> Json:
    resource["archived_at"] = now()
    return resource


def _cloud(config: shapes.Cloud) -> Json:
    is_limited = config.networking.type == "limited"
    networking = config.networking.model_dump(include=None if is_limited else {"type"})
    packages: Json = {manager: [] for manager in ("apt", "cargo", "gem", "go", "npm", "pip")}
    return {"type": "cloud", "networking": networking, "packages": packages}


def _skill_version(workspace: Workspace, skill_id: str, version: str) -> tuple[Json, bytes]:
    latest = workspace.skills[skill_id]["latest_version_id"]
    return workspace.skill_versions[latest if version == "latest" else version]


def _skill_fields(manifest: str) -> Json:
    front = re.match(r"---\s*\n(.*?)\n---", manifest, re.DOTALL)
    try:
        fields = yaml.safe_load(front[1]) if front else {}
        name, description = fields["name"], fields["description"]
        if not re.fullmatch(r"[a-z0-9-]{1,64}", name) or re.search("claude|anthropic", name):
            raise Refusal("name: at most 64 lower-case letters, digits and hyphens, and no reserved word")
        if not 1 <= len(description) <= 1024 or re.search(r"</?\w[^>]*>", description):
            raise Refusal("description: 1 to 1024 characters, and no XML tags")
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise Refusal("SKILL.md needs YAML front matter with name and description") from error
    return {"name": name, "description": description}


async def _upload(workspace: Workspace, request: Request, skill: Json) -> Json:
    uploads = (await request.form()).getlist("files[]")
    files = {str(file.filename): await file.read() for file in uploads if isinstance(file, UploadFile)}
    folders = {name.partition("/")[0] for name in files}
    if len(folders) != 1 or (manifest := files.get(f"{min(folders)}/SKILL.md")) is None:
        raise Refusal("all files must be under one top folder that holds SKILL.md")
    fields = _skill_fields(manifest.decode())
    if folders != {fields["name"]}:
        raise Refusal("the folder's name must be the name in SKILL.md")
    if skill.setdefault("slug", fields["name"]) != fields["name"]:
        raise Refusal("a skill's name cannot change")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    version = new_resource("skver", "skill_version") | fields | {"skill_id": skill["id"]}
    workspace.skill_versions[version["id"]] = (version, archive.getvalue())
    skill["latest_version_id"] = version["id"]
    return version


@router.get("/models")
async def models_list(
    workspace: Served, request: Request, limit: int = 20, after_id: str | None = None
) -> Json:
    # This list pages by id and not by cursor.
    stages = request.query_params.getlist("lifecycle[]") or ["active", "deprecated"]
    models = {name: model for name, model in _models(workspace).items() if model["lifecycle"] in stages}
    rest = list(models)[list(models).index(after_id) + 1 if after_id in models else 0 :]
    names = rest[: min(limit, workspace.conditions.page_size)]
    ends = {"first_id": names[0], "last_id": names[-1]} if names else {}
    return {"data": [models[name] for name in names], "has_more": len(rest) > len(names), **ends}


@router.get("/models/{model_id}")
async def models_retrieve(workspace: Served, model_id: str) -> Json:
    return _models(workspace)[_ALIASES.get(model_id, model_id)]


def _models(workspace: Workspace) -> ById[Json]:
    lifecycles = dict.fromkeys(_MODELS, "active") | workspace.conditions.lifecycles
    models = ById[Json]()
    for name, lifecycle in lifecycles.items():
        models[name] = {
            "id": name,
            "type": "model",
            "display_name": name,
            "created_at": "2026-01-01T00:00:00Z",
            "line": next((line for line in ("opus", "sonnet", "haiku") if line in name), None),
            "lifecycle": lifecycle,
            "retires_at": None if lifecycle == "active" else "2027-06-01T00:00:00Z",
        }
    return models
