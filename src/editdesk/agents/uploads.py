"""Files that are mounted into a run's session. A file's name says whose it is and what it holds, so any
attempt can tell from the service what has been uploaded.
"""

import contextlib
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

import anthropic

from editdesk.agents.service import FILE_BETAS, Fence, Service
from editdesk.files import digest
from editdesk.waiting import SharedAnswer

FOLDER = "/mnt/session/uploads"
_PREFIX = "editdesk-"
_LIFE = timedelta(days=31)
"""A day longer than a sandbox lasts. It clears away the files of a run that is never resumed."""


class Uploads:
    """One listing serves all the sites of a flow run."""

    def __init__(self, service: Service, key: str, *, is_first_attempt: bool) -> None:
        self._service = service
        self._key = key
        self._is_first_attempt = is_first_attempt
        self._listing = SharedAnswer(self._list)
        self._owners: set[str] = set()

    async def ensure(self, owner: str, texts: Mapping[str, str], fence: Fence) -> dict[str, str]:
        """The id of each file. An earlier upload for this `owner` is used again, or deleted if outdated."""
        if not texts:
            return {}
        prefix = f"{_PREFIX}{digest(f'{owner} {self._key}')}-"
        may_exist = owner in self._owners or not self._is_first_attempt
        not_before = time.monotonic() if owner in self._owners else 0
        earlier = await self._listed(prefix, not_before) if may_exist else {}
        self._owners.add(owner)
        ids = {}
        for name, text in texts.items():
            filename = f"{prefix}{digest(text)}-{name}"
            ids[name] = _id_of(filename, earlier) or await self._upload(filename, text, fence)
        await self.delete(earlier.keys() - ids.values())
        return ids

    async def delete(self, ids: Iterable[str]) -> None:
        for file_id in ids:
            with contextlib.suppress(anthropic.NotFoundError):
                await self._service.api.files.delete(file_id, betas=FILE_BETAS)

    async def _upload(self, filename: str, text: str, fence: Fence) -> str:
        async def act() -> str:
            file = (filename, text.encode(), "text/plain")
            life = int(_LIFE.total_seconds())
            files = self._service.unrepeated.files
            uploaded = await files.upload(file=file, expires_in_seconds=life, betas=FILE_BETAS)
            return uploaded.id

        async def find() -> str | None:
            return _id_of(filename, await self._listed(filename, time.monotonic()))

        return await self._service.once(act, find, fence)

    async def _listed(self, prefix: str, not_before: float) -> dict[str, str]:
        names = await self._listing.get(not_before)
        return {file_id: name for file_id, name in names.items() if name.startswith(prefix)}

    async def _list(self) -> dict[str, str]:
        """File names by id. A session's own copy of a mounted file has a scope, and is not ours to delete."""
        try:
            listing = self._service.api.files.list(limit=1000, betas=FILE_BETAS)
            # An expired file stays listed for a month, and one that is about to expire is no better.
            soon = datetime.now(UTC) + timedelta(hours=1)
            ours = [file async for file in listing if file.scope is None]
            return {file.id: file.filename for file in ours if (file.expires_at or soon) >= soon}
        except anthropic.BadRequestError:
            return {}  # If files can only be listed by session, the price is one more upload, which expires.


def _id_of(filename: str, listed: Mapping[str, str]) -> str | None:
    return next((file_id for file_id, name in listed.items() if name == filename), None)
