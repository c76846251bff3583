"""Uploaded files, and the files of a session."""

import time
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from editdesk.simulator import shapes
from editdesk.simulator.basics import Json, Refusal, age, new_file, new_id, now, page
from editdesk.simulator.session import Session
from editdesk.simulator.workspace import Served, Workspace

router = APIRouter(prefix="/v1")


@router.post("/files")
async def files_upload(workspace: Served, request: Request) -> Json:
    form = await request.form()
    file = form.get("file")
    life = str(form.get("expires_in_seconds", "3600"))
    if not isinstance(file, UploadFile) or not (content := await file.read()):
        raise Refusal("file: a file that is not empty is required")
    if not (life.isdigit() and 3600 <= int(life) <= 7_776_000):
        raise Refusal("expires_in_seconds: must be between 3600 and 7776000")
    entry: Json = new_file(file.filename, file.content_type, content) | {"downloadable": False}
    entry["expires_at"] = (datetime.now(UTC) + timedelta(seconds=int(life))).isoformat()
    workspace.uploads[entry["id"]] = entry, content
    return entry


@router.get("/files")
async def files_list(workspace: Served, request: Request, scope_id: str | None = None) -> Json:
    conditions = workspace.conditions
    if scope_id is None:
        uploads = (entry for entry, _ in reversed(workspace.uploads.values()))
        entries = [entry for entry in uploads if age(entry["created_at"]) >= conditions.listing_lag]
    else:
        session = workspace.sessions[scope_id]
        is_cloud = workspace.environments[session.resource["environment_id"]]["config"]["type"] == "cloud"
        visible = [file for file in session.files if is_cloud and file[2] <= time.monotonic()]
        workspace.listed_files |= {file["id"]: data for file, data, _ in visible if file["downloadable"]}
        entries = [entry for entry, _, _ in visible]
    return page(entries, request.query_params, 1000, conditions.page_size)


@router.get("/files/{file_id}/content")
async def files_download(workspace: Served, file_id: str) -> Response:
    return Response(workspace.listed_files[file_id], media_type="application/octet-stream")


@router.delete("/files/{file_id}")
async def files_delete(workspace: Served, file_id: str) -> Json:
    _ = workspace.uploads[file_id]  # An unknown one is refused.
    del workspace.uploads[file_id]
    return {"id": file_id, "type": "file_deleted"}


def mount(workspace: Workspace, session: Session, files: list[shapes.FileResource]) -> None:
    """Gives the session its own copy of each file, which is listed with its outputs."""
    for file in files:
        entry, content = workspace.uploads[file.file_id]
        if age(entry["expires_at"]) >= 0:
            raise Refusal(f"{file.file_id} has expired", 404)
        path = file.mount_path or f"/mnt/session/uploads/{file.file_id}"
        if path in session.ledger["mounted"]:
            raise Refusal(f"resources: {path} is used twice")
        copy = entry | {"id": new_id("file"), "scope": {"type": "session", "id": session.resource["id"]}}
        session.resource["resources"].append(
            {
                "id": new_id("sesrsc"),
                "type": "file",
                "file_id": copy["id"],
                "mount_path": path,
                "created_at": now(),
                "updated_at": now(),
            }
        )
        session.files.append((copy, content, 0))
        session.ledger["mounted"][path] = content.decode(errors="replace")
