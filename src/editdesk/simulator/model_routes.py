"""The list of models, which pages by id and not by cursor."""

from fastapi import APIRouter, Request

from editdesk.simulator.basics import Json
from editdesk.simulator.workspace import ById, Served, Workspace

router = APIRouter(prefix="/v1")

_MODELS = (
    *("claude-opus-5-6", "claude-sonnet-5-6", "claude-opus-5-5", "claude-sonnet-5-5"),
    *("claude-opus-5", "claude-opus-4-8", "claude-haiku-4-5-20251001"),
)
_ALIASES = {"claude-haiku-4-5": "claude-haiku-4-5-20251001"}


@router.get("/models")
async def models_list(
    workspace: Served, request: Request, limit: int = 20, after_id: str | None = None
) -> Json:
    stages = request.query_params.getlist("lifecycle[]") or ["active", "deprecated"]
    models = {name: model for name, model in _models(workspace).items() if model["lifecycle"] in stages}
    rest = list(models)[list(models).index(after_id) + 1 if after_id in models else 0 :]
    names = rest[: min(limit, workspace.script.conditions.page_size)]
    ends = {"first_id": names[0], "last_id": names[-1]} if names else {}
    return {"data": [models[name] for name in names], "has_more": len(rest) > len(names), **ends}


@router.get("/models/{model_id}")
async def models_retrieve(workspace: Served, model_id: str) -> Json:
    return _models(workspace)[_ALIASES.get(model_id, model_id)]


def _models(workspace: Workspace) -> ById[Json]:
    lifecycles = dict.fromkeys(_MODELS, "active") | workspace.script.conditions.lifecycles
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
