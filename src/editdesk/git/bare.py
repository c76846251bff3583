"""Our own bare copy of a git repository, and the one place where git is run.

The copy is only a cache. When git fails and the copy turns out to be damaged, it is cloned again.
"""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from attrs import frozen
from filelock import AsyncFileLock

from editdesk.errors import GitError, UsageError
from editdesk.git.programs import run_program
from editdesk.redaction import one_line

T = TypeVar("T")

SUBMODULE = "160000"
_SECONDS = 300
_WITHHELD = ("ANTHROPIC_", "PREFECT_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_OPTIONS = ("-c", "gc.autoDetach=false", "-c", "i18n.commitEncoding=UTF-8", "-c", "core.quotePath=false")
_AS_THE_OWNER = ("clone", "fetch", "ls-remote", "push", "config", "commit-tree")
"""These need the owner's credentials, addresses or identity. No other command sees their git settings."""
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_LEAST_VERSION = (2, 32)
"""The first that can be told to read no settings, and to list objects by their type."""


@frozen
class TreeEntry:
    mode: str
    id: str
    size: int

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class BareRepository:
    def __init__(self, cache: Path, site: str, url: str, variables: Mapping[str, str] | None = None) -> None:
        """`variables` are added to the environment of every git call."""
        self.site = site
        self.url = url
        self._variables = variables or {}
        self.folder = cache / f"{site}-{hashlib.sha256(url.encode()).hexdigest()[:12]}.git"
        self._is_checked = False

    @property
    def exists(self) -> bool:
        return self.folder.exists()

    async def update(self) -> None:
        _require_recent_git(shutil.which("git"))
        self.folder.parent.mkdir(exist_ok=True)
        await self._rebuilding_if_damaged(self._update)

    async def tree_of(self, commit: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule."""
        entries = {}
        for line in filter(None, (await self.text("ls-tree", "-r", "-l", "-z", commit)).split("\0")):
            facts, _, path = line.partition("\t")
            mode, _, blob, size = facts.split()
            entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else 0)
        return entries

    async def blobs(self, ids: Sequence[str]) -> list[bytes]:
        async def read() -> list[bytes]:
            output = await self._run("cat-file", "--batch", stdin="".join(f"{i}\n" for i in ids).encode())
            contents = []
            position = 0
            for blob in ids:
                start = output.index(b"\n", position) + 1
                if not (size := output[position:start].split()[-1]).isdigit():
                    raise GitError(f"{self.site}: the object {blob} is missing. Delete {self.folder}.")
                contents.append(output[start : start + int(size)])
                position = start + int(size) + 1
            return contents

        return await self._rebuilding_if_damaged(read) if ids else []

    async def settings(self, *source: str) -> dict[str, str]:
        """The owner's git configuration, or the one that `source` names. A bare key counts as true."""
        listed = await self.text("config", *source, "--list", "-z")
        pairs = (setting.partition("\n") for setting in filter(None, listed.split("\0")))
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    async def text(self, *arguments: str, **options: Any) -> str:
        return (await self.git(*arguments, **options)).decode(errors="replace").rstrip("\n")

    async def git(self, *arguments: str, **options: Any) -> bytes:
        """The options are those of `_run`."""
        return await self._rebuilding_if_damaged(functools.partial(self._run, *arguments, **options))

    async def _rebuilding_if_damaged(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            return await work()
        except GitError:
            # The check reads every object, so it is made once at most.
            if self._is_checked or not self.exists:
                raise
            self._is_checked = True
            async with AsyncFileLock(self.folder.with_suffix(".lock")):
                if await self._is_sound():
                    raise
                await self._clone()
        return await work()

    async def _is_sound(self) -> bool:
        try:
            await self._run("fsck", "--no-dangling", "--no-progress")
        except GitError:
            return False
        return True

    async def _clone(self) -> None:
        """An old copy stays in place until the new one is whole."""
        scratch = self.folder.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        options = ("--bare", "--no-tags", "--template=")
        await self._run("clone", *options, "--", self.url, str(scratch / "new"), outside=True)
        if self.exists:
            self.folder.rename(scratch / "old")
        (scratch / "new").rename(self.folder)
        shutil.rmtree(scratch)

    async def _update(self) -> None:
        async with AsyncFileLock(self.folder.with_suffix(".lock")):
            if not self.exists:
                await self._clone()
                return
            # A git that was killed leaves these behind. Our own lock shows that no git is writing now.
            for stale in [*self.folder.glob("*.lock"), *self.folder.glob("ref*/**/*.lock")]:
                stale.unlink()
            options = ("--prune", "--no-tags", "--update-head-ok")
            await self._run("fetch", *options, "--", self.url, "+refs/heads/*:refs/heads/*")
            remote_head = await self._run("ls-remote", "--symref", "--", self.url, "HEAD")
            if remote_head.startswith(b"ref: refs/heads/"):
                await self._run("symbolic-ref", "HEAD", os.fsdecode(remote_head.split()[1]))

    async def _run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        extra: Mapping[str, str] | None = None,
        outside: bool = False,
    ) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        if arguments[0] not in _AS_THE_OWNER:
            environment = {k: v for k, v in environment.items() if not k.startswith("GIT_")} | _NO_SETTINGS
        if not outside:
            environment["GIT_DIR"] = str(self.folder)
        environment |= {"GIT_TERMINAL_PROMPT": "0", **self._variables, **(extra or {})}
        what = f"{self.site}: git {arguments[0]} for {one_line(self.url)}"
        try:
            command = ["git", *_OPTIONS, *arguments]
            folder = self.folder.parent
            result = await run_program(command, folder, environment, seconds=_SECONDS, stdin=stdin)
        except TimeoutError as error:
            raise GitError(f"{what} took more than {_SECONDS} s. Check that the remote is up.") from error
        except OSError as error:
            raise GitError(f"{what} could not start: {error.strerror}. Install git.") from error
        if result.returncode:
            said = result.stderr.decode(errors="replace")
            raise GitError(f"{what} failed: {one_line(said, 300).removesuffix('.')}. {_fix(arguments, said)}")
        return result.stdout


@functools.cache
def _require_recent_git(program: str | None) -> None:
    said = subprocess.run([program, "version"], capture_output=True).stdout if program else b""
    if (found := re.search(rb"(\d+)\.(\d+)", said)) and tuple(map(int, found.groups())) < _LEAST_VERSION:
        least = ".".join(map(str, _LEAST_VERSION))
        raise UsageError(f"{program} is git {found[0].decode()}, and editdesk needs {least}. Upgrade git.")


def _fix(arguments: Sequence[str], said: str) -> str:
    if "checked out branch" in said:
        return "Git does not push into a checked-out branch: point `repo` at a bare repository."
    if "--gpg-sign" in arguments:
        return "Your git signs commits: make the signing key work with no prompt, or unset `commit.gpgsign`."
    if arguments[0] == "push":
        return "Check `repo`, and that your git has the right to push to it without a prompt."
    return "Check `repo`, and that git can reach it without a prompt."
