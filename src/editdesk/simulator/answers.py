"""Turns that a person or a model answers, each in a folder of its own."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_PAUSE = 0.25
_GUIDE = """\
You are the agent for this turn.

- message.md is what you are asked, and system.md is your system prompt.
- Your tools would be: {tools}.
- uploads/ stands for /mnt/session/uploads/.
- This folder stands for /mnt/session/outputs/. The turn ends once it has: {names}.
- The session's earlier turns are in the folders beside this one.
"""
_GUIDE_TO_PAGES = """\
- The simulator has no web. For each page that you use, first put a file into pages/, with the address on its
  first line and the text below. It counts as found by a search, and as fetched if you have web_fetch.
"""


class Answers:
    """One session's."""

    def __init__(self, root: Path, name: str) -> None:
        self._folder = root / re.sub(r"[^\w-]+", "-", name)[:120]
        self._turns = 0

    async def ask(
        self,
        message: str,
        names: Sequence[str],
        system: str,
        tools: Sequence[str],
        mounted: Mapping[str, str],
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        """The files by name, and the pages by address."""
        self._turns += 1
        folder = self._folder / f"{self._turns:02}-{'-'.join(names[0].split('-')[:2])}"
        guide = _GUIDE.format(tools=", ".join(tools), names=", ".join(names))
        has_web = {"web_search", "web_fetch"} & set(tools)
        texts = {f"uploads/{Path(path).name}": text for path, text in mounted.items()}
        # The message comes last, so that whoever watches for it finds the folder whole.
        texts |= {
            "README.md": guide + _GUIDE_TO_PAGES * bool(has_web),
            "system.md": system,
            "message.md": message,
        }
        await asyncio.to_thread(_write, folder, texts)
        before = None
        # A file that is still being written is not the same a moment later.
        while (files := await asyncio.to_thread(_read, folder, names)) is None or files != before:
            before = files
            await asyncio.sleep(_PAUSE)
        return files, await asyncio.to_thread(_pages, folder)


def _write(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        partial = (folder / name).with_suffix(".partial")
        partial.write_text(text, encoding="utf-8")
        partial.replace(folder / name)


def _read(folder: Path, names: Sequence[str]) -> dict[str, bytes] | None:
    try:
        files = {name: (folder / name).read_bytes() for name in names}
    except OSError:
        return None
    return files if all(files.values()) else None


def _pages(folder: Path) -> dict[str, str]:
    paths = (path for path in sorted(folder.glob("pages/[!.]*")) if path.is_file())
    parts = (path.read_text(encoding="utf-8-sig", errors="replace").strip().partition("\n") for path in paths)
    return {address.strip(): text.strip() for address, _, text in parts}
