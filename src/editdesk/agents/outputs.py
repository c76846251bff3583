"""The files that the agent wrote. Their names, sizes and text are all untrusted."""

import asyncio
from collections.abc import Sequence

from anthropic.types.beta import BetaFileMetadata
from attrs import frozen

from editdesk.agents.service import FILE_BETAS, Service
from editdesk.errors import TurnFailed, UsageError
from editdesk.files import MAX_BYTES, decode, digest
from editdesk.waiting import poll

FOLDER = "/mnt/session/outputs"


@frozen
class Output:
    id: str
    name: str
    text: str

    @property
    def label(self) -> str:
        """The label of the turn that wrote the file."""
        return "-".join(self.name.split("-")[:2])

    @property
    def digest(self) -> str:
        return digest(self.text)


async def fetch_outputs(service: Service, session_id: str, names: Sequence[str], wait: float) -> list[Output]:
    """Only the files asked for by name are ever touched."""
    newest: dict[str, BetaFileMetadata] = {}

    async def all_listed() -> bool:
        async for file in service.api.files.list(scope_id=session_id, limit=1000, betas=FILE_BETAS):
            wanted = file.filename in names and file.downloadable is not False
            if wanted and file.created_at >= newest.get(file.filename, file).created_at:
                newest[file.filename] = file
        return len(newest) == len(names)

    if not await poll(all_listed, wait):
        missing = [name for name in names if name not in newest]
        raise TurnFailed(f"The turn ended without writing {', '.join(missing)}.")
    if oversized := [name for name in names if newest[name].size_bytes > MAX_BYTES]:
        raise TurnFailed(f"{', '.join(oversized)} is larger than the limit of 5 MB.")
    return await asyncio.gather(*(download(service, newest[name].id, name) for name in names))


async def download(service: Service, file_id: str, name: str) -> Output:
    content = await (await service.api.files.download(file_id)).read()
    try:
        return Output(file_id, name, decode(content, name))
    except UsageError as error:
        raise TurnFailed(str(error)) from error
