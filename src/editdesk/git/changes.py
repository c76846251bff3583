"""A change to a published file: how it is shown, merged with the owner's changes, and written."""

import codecs
import difflib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import frozen

from editdesk.errors import GitError
from editdesk.git.programs import run_program

CONFLICT = re.compile(r"(?m)^(?:<{7} the draft|>{7} the blog)$")
_MOST_CONFLICTS = 127
"""`git merge-file` counts conflicts in its exit status up to here. A higher status is a failure."""


@frozen
class Change:
    path: str
    before: str
    after: str

    @property
    def lines_in_the_way(self) -> set[int]:
        """The lines of `before` to which git could merge no other change: those changed, and those beside."""
        matcher = difflib.SequenceMatcher(None, self.before.split("\n"), self.after.split("\n"))
        changed = ((start, end) for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal")
        return {line for start, end in changed for line in range(start, end + 2)}


def named(changes: Iterable[Change]) -> dict[str, Change]:
    """Each by a name for its file in a draft. No folder of the repository becomes one on this disk."""
    words = ((re.sub(r"[^\w-]+", "-", change.path.rpartition(".")[0])[-60:], change) for change in changes)
    return {f"{number:03}-{name.strip('-')}": change for number, (name, change) in enumerate(words, start=1)}


def diff(changes: Iterable[Change]) -> str:
    def lines(change: Change) -> Iterator[str]:
        before, after = (text.removesuffix("\n").split("\n") for text in (change.before, change.after))
        return difflib.unified_diff(before, after, f"a/{change.path}", f"b/{change.path}", lineterm="")

    return "\n".join(line for change in changes for line in lines(change))


async def merged(change: Change, current: str) -> str:
    """The change, made to the file as it is now. Where the two collide, the text has git's conflict marks."""
    if current == change.before:
        return change.after
    with tempfile.TemporaryDirectory(prefix="editdesk-") as folder:
        versions = {"the draft": change.after, "before": change.before, "the blog": current}
        for name, text in versions.items():
            Path(folder, name).write_bytes(text.encode())
        command = ["git", "merge-file", "--stdout", *versions]
        environment = {"PATH": os.environ["PATH"]}
        result = await run_program(command, Path(folder), environment, seconds=300)
    if not 0 <= result.returncode <= _MOST_CONFLICTS:
        raise GitError(f"{change.path} has changed, and git cannot merge it. Check that it is a text file.")
    return result.stdout.decode()


def in_manner_of(stored: bytes, text: str) -> bytes:
    """`text` with the stored file's byte order mark and line endings. A line that stays keeps its bytes."""
    mark = codecs.BOM_UTF8 * stored.startswith(codecs.BOM_UTF8)
    pieces = re.split(rb"(\r\n|\r|\n)", stored.removeprefix(mark))
    old = pieces[::2]
    endings = pieces[1::2] or [b"\n"]
    new = text.encode().split(b"\n")
    written = []
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        for offset, line in enumerate(new[new_start:new_end]):
            written += [line, endings[min(start + offset, max(start, end - 1), len(endings) - 1)]]
    return mark + b"".join(written[:-1])
