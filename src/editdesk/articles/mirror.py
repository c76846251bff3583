"""Our own bare copy of a git repository, and the one place where git is run."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from editdesk.articles.programs import run_program
from editdesk.errors import GitError
from editdesk.redaction import one_line

SUBMODULE = "160000"
_SECONDS = 300
_WITHHELD = ("ANTHROPIC_", "PREFECT_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_OPTIONS = ("-c", "gc.autoDetach=false", "-c", "log.showSignature=false", "-c", "core.quotePath=false")


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    id: str
    size: int

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Mirror:
    def __init__(self, cache: Path, site: str, url: str, variables: Mapping[str, str] | None = None) -> None:
        """`variables` are added to the environment of every git call."""
        self.site, self.url, self._variables = site, url, variables or {}
        self.folder = cache / f"{site}-{hashlib.sha256(url.encode()).hexdigest()[:12]}.git"

    @property
    def exists(self) -> bool:
        return self.folder.exists()

    async def update(self) -> None:
        self.folder.parent.mkdir(exist_ok=True)
        async with AsyncFileLock(self.folder.with_suffix(".lock")):
            if not self.exists:
                partial = self.folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                await self.git("clone", "--bare", "--no-tags", "--", self.url, str(partial), outside=True)
                partial.rename(self.folder)
                return
            # Left by a git that was killed. We hold the only lock that counts.
            for stale in [*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")]:
                stale.unlink()
            await self.git("fetch", "--prune", "--no-tags", "--", self.url, "+refs/heads/*:refs/heads/*")
            remote_head = await self.text("ls-remote", "--symref", "--", self.url, "HEAD")
            if remote_head.startswith("ref: refs/heads/"):
                await self.git("symbolic-ref", "HEAD", remote_head.split()[1])

    async def tree_of(self, commit: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule."""
        entries = {}
        for line in filter(None, (await self.text("ls-tree", "-r", "-l", "-z", commit)).split("\0")):
            facts, _, path = line.partition("\t")
            mode, _, blob, size = facts.split()
            entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else 0)
        return entries

    async def blobs(self, ids: Sequence[str]) -> list[bytes]:
        wanted = "".join(f"{blob}\n" for blob in ids).encode()
        output = await self.git("cat-file", "--batch", stdin=wanted) if ids else b""
        contents, position = [], 0
        for _ in ids:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            contents.append(output[start:end])
            position = end + 1
        return contents

    async def settings(self, *source: str) -> dict[str, str]:
        """The owner's git configuration, or the one that `source` names. A bare key counts as true."""
        listed = await self.text("config", *source, "--list", "-z")
        pairs = (setting.partition("\n") for setting in filter(None, listed.split("\0")))
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    async def text(self, *arguments: str, stdin: bytes = b"", extra: Mapping[str, str] | None = None) -> str:
        return (await self.git(*arguments, stdin=stdin, extra=extra)).decode(errors="replace").rstrip("\n")

    async def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        extra: Mapping[str, str] | None = None,
        outside: bool = False,
    ) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        environment |= {} if outside else {"GIT_DIR": str(self.folder)}
        environment |= {"GIT_TERMINAL_PROMPT": "0", **self._variables, **(extra or {})}
        what = f"{self.site}: git {arguments[0]} for {one_line(self.url)}"
        try:
            result = await run_program(
                ["git", *_OPTIONS, *arguments],
                folder=self.folder.parent,
                environment=environment,
                seconds=_SECONDS,
                stdin=stdin,
            )
        except TimeoutError as error:
            raise GitError(f"{what} took more than {_SECONDS} s. Check that the remote is up.") from error
        except OSError as error:
            raise GitError(f"{what} could not start: {error.strerror}. Install git.") from error
        if result.status != 0:
            said = result.stderr.decode(errors="replace")
            raise GitError(f"{what} failed: {one_line(said, 300)} {_fix(arguments, said)}")
        return result.stdout


def _fix(arguments: Sequence[str], said: str) -> str:
    if "checked out branch" in said:
        return "Git does not push into a checked-out branch: point `repo` at a bare repository."
    if "--gpg-sign" in arguments:
        return "Your git signs commits: make the signing key work with no prompt, or unset `commit.gpgsign`."
    if arguments[0] == "push":
        return "Check `repo`, and that your git has the right to push to it without a prompt."
    return "Check `repo`, and that git can reach it without a prompt."
