"""Reading people's files within a size limit, and writing ours so that a crash leaves no half."""

import hashlib
import os
from pathlib import Path
from uuid import uuid4

from editdesk.errors import UsageError

MAX_BYTES = 5_000_000


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def decode(content: bytes, name: str) -> str:
    if len(content) > MAX_BYTES:
        raise UsageError(f"{name} is larger than the limit of 5 MB. Make it smaller.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name} is not UTF-8 (line {line}). Save it as UTF-8.") from error


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid4().hex}")
    temporary.touch(mode, exist_ok=False)
    with temporary.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


def state_folder(project: Path) -> Path:
    """The project's `.editdesk/`, which only its owner may enter, and which stays out of version control."""
    folder = project / ".editdesk"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077 and folder.stat().st_uid == os.getuid():
        folder.chmod(0o700)  # It was made by hand, as when a backup is restored.
    (folder / ".gitignore").write_text("*\n")
    return folder
