"""Tells drafts apart without reading them whole. Every run leaves one, so a site can have thousands."""

import os
import time
from pathlib import Path

import msgspec

from editdesk.drafts.states import Status
from editdesk.errors import UsageError
from editdesk.files import MAX_BYTES, decode

_SETTLED_NS = 3_000_000_000
"""A file system may give two writes within two seconds the same time."""


class Label(msgspec.Struct, gc=False):
    """The few fields of a draft.json by which drafts are picked."""

    key: str
    status: Status
    slug: str
    topic: str | None = None
    repo: str | None = None
    folder_name: str | None = None


_DECODER = msgspec.json.Decoder(Label)
_known: dict[Path, dict[str, tuple[object, Label]]] = {}
"""By a site's folder and a draft's name, each label with the stamp that its file had."""


def read_labels(folder: Path) -> dict[str, Label | None]:
    """By the name of the draft's folder, in order. None stands for a draft.json that is damaged."""
    labels: dict[str, Label | None] = {}
    known = _known.get(folder, {})
    settled = time.time_ns() - _SETTLED_NS
    base = str(folder)
    kept: dict[str, tuple[object, Label]] = {}
    for name in sorted(os.listdir(base)) if folder.is_dir() else ():  # noqa: PTH208
        # Making a Path for each would take longer than reading the file.
        path = f"{base}/{name}/draft.json"
        try:
            if name.startswith("."):
                continue
            status = os.stat(path)  # noqa: PTH116
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
            earlier = known.get(name)
            labels[name] = label = (
                earlier[1] if earlier and earlier[0] == stamp else _read(path, status.st_size)
            )
            if status.st_ctime_ns < settled:
                kept[name] = stamp, label
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, UsageError, msgspec.DecodeError):
            labels[name] = None
    _known[folder] = kept
    return labels


def _read(path: str, size: int) -> Label:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return _DECODER.decode(decode(file.read(MAX_BYTES + 1 if size > MAX_BYTES else -1), path))
