"""The files of a skill folder, as they will be uploaded."""

import re
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from editdesk.errors import UsageError
from editdesk.files import read_text
from editdesk.front_matter import FrontMatter, read_front_matter
from editdesk.redaction import SECRET, one_line

MAX_SKILL_BYTES = 30_000_000
_MAX_DESCRIPTION = 1024
_TAG = re.compile(r"</?\w[^<>]*>")


@frozen
class SkillFiles:
    name: str
    """The one in SKILL.md. The service wants the files in a folder of this name."""
    contents: dict[str, bytes]


def read_skill(name: str, folder: Path) -> SkillFiles:
    """Hidden files and links stay behind: the SDK's own helper would upload a stray `.env`."""
    where = f"skills.{name}.path"
    if not (folder / "SKILL.md").is_file():
        raise UsageError(f"{where}: {folder} has no SKILL.md. Correct the path, or add the file.")
    # A BOM or a blank first line would hide the front matter from the service.
    manifest = read_text(folder / "SKILL.md").lstrip()
    front = read_front_matter(manifest)
    if problems := list(_problems(front)):
        raise UsageError(f"{where}: {folder / 'SKILL.md'}: {' '.join(problems)}")
    files: dict[str, bytes] = {}
    size = 0
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "__pycache__")) for part in relative.parts)
        if is_hidden or path.is_symlink() or not path.is_file():
            continue
        if (size := size + path.stat().st_size) > MAX_SKILL_BYTES:
            raise UsageError(f"{where}: {folder} is larger than the limit of 30 MB. Take files out.")
        content = manifest.encode() if relative == Path("SKILL.md") else path.read_bytes()
        if SECRET.search(content.decode(errors="replace")):
            raise UsageError(f"{where}: {path} holds what looks like an API key. Take it out.")
        files[relative.as_posix()] = content
    return SkillFiles(front.text("name"), files)


def _problems(front: FrontMatter) -> Iterator[str]:
    """The service's rules for a skill's name and description."""
    if front.problem or front.format != "yaml":
        yield front.problem or "The front matter must be YAML, between two lines of ---."
        return
    name, description = (
        front.value(key) if key in front.entries else None for key in ("name", "description")
    )
    if not (name and isinstance(name, str)):
        yield "`name` is missing or is not text. Add a line such as `name: house-style`."
    elif not re.fullmatch(r"[a-z0-9-]{1,64}", name):
        yield f"name = {one_line(repr(name), 80)}: use at most 64 lower-case letters, digits and hyphens."
    elif reserved := re.search("claude|anthropic", name):
        yield f"name = {name!r}: the service reserves the word `{reserved[0]}`. Choose a name without it."
    if not (description and isinstance(description, str)):
        yield "`description` is missing or is not text. Add it with the key in lower case."
    elif len(description) > _MAX_DESCRIPTION:
        yield f"description has {len(description):,} characters. Shorten it to {_MAX_DESCRIPTION:,}."
    elif tag := _TAG.search(description):
        yield f"description holds the tag {one_line(tag[0], 80)}, which the service refuses. Take it out."
