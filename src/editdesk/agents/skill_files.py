"""The files of a skill folder, as they will be uploaded."""

from pathlib import Path

from editdesk.errors import UsageError
from editdesk.files import read_text
from editdesk.redaction import SECRET

MAX_SKILL_BYTES = 30_000_000


def read_skill(name: str, folder: Path) -> dict[str, bytes]:
    """Hidden files and links stay behind: the SDK's own helper would upload a stray `.env`."""
    where = f"skills.{name}.path"
    if not (folder / "SKILL.md").is_file():
        raise UsageError(f"{where}: {folder} has no SKILL.md. Correct the path, or add the file.")
    files: dict[str, bytes] = {}
    size = 0
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "__pycache__")) for part in relative.parts)
        if is_hidden or path.is_symlink() or not path.is_file():
            continue
        if (size := size + path.stat().st_size) > MAX_SKILL_BYTES:
            raise UsageError(f"{where}: {folder} is larger than the limit of 30 MB. Take files out.")
        # A BOM would hide the front matter from the service.
        content = read_text(path).encode() if relative == Path("SKILL.md") else path.read_bytes()
        if SECRET.search(content.decode(errors="replace")):
            raise UsageError(f"{where}: {path} holds what looks like an API key. Take it out.")
        files[relative.as_posix()] = content
    return files
