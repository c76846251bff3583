"""Our own clone of a site's repository.

It is bare and is read and written with git's plumbing, so no path from the agent ever meets a file
system, no symbolic link is followed and none of the repository's hooks or filters run.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from editdesk.articles.article import Article
from editdesk.articles.layout import Layout
from editdesk.articles.programs import run_program
from editdesk.errors import GitError
from editdesk.files import MAX_BYTES, state_folder
from editdesk.policy.config import Config
from editdesk.redaction import one_line

_SECONDS = 300
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "editdesk"), ("EMAIL", "editdesk@localhost"))
}
_WITHHELD = ("ANTHROPIC_", "PREFECT_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


@dataclass(frozen=True)
class Publication:
    commit: str
    branch: str
    key: str
    topic: str


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    id: str
    size: int


class Clone:
    def __init__(self, config: Config, name: str) -> None:
        self._name, self._site = name, config.site(name)
        self._url = str(self._site.repo)
        digest = hashlib.sha256(self._url.encode()).hexdigest()[:12]
        self._folder = state_folder(config.folder) / "clones" / f"{name}-{digest}.git"
        self._layout = Layout(self._site.path, self._site.languages)
        self._articles: dict[tuple[str, str, bool], Article] = {}
        self.heads: dict[str, str] = {}
        self.branch = ""
        """The configured branch, or the remote's default one."""

    @property
    def exists(self) -> bool:
        return self._folder.exists()

    @property
    def tip(self) -> str | None:
        return self.heads.get(self.branch)

    def article_branch(self, slug: str) -> str:
        return f"editdesk/{self._name}/{slug}"

    async def fetch(self) -> None:
        self._folder.parent.mkdir(exist_ok=True)
        async with AsyncFileLock(self._folder.with_suffix(".lock")):
            if not self.exists:
                partial = self._folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                await self._git("clone", "--bare", "--no-tags", "--", self._url, str(partial), outside=True)
                partial.rename(self._folder)
            else:
                # Left by a git that was killed. We hold the only lock that counts.
                for stale in [*self._folder.glob("*.lock"), *self._folder.glob("refs/**/*.lock")]:
                    stale.unlink()
                await self._git(
                    "fetch", "--prune", "--no-tags", "--", self._url, "+refs/heads/*:refs/heads/*"
                )
                remote_head = await self._text("ls-remote", "--symref", "--", self._url, "HEAD")
                if remote_head.startswith("ref: refs/heads/"):
                    await self._git("symbolic-ref", "HEAD", remote_head.split()[1])
        await self.open()

    async def open(self) -> None:
        """Reads the branches as they were last fetched."""
        listed = await self._text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        self.heads = dict(line.split() for line in listed.splitlines())
        self.branch = self._site.branch or (await self._text("symbolic-ref", "HEAD")).removeprefix(
            "refs/heads/"
        )
        others = [branch for branch in self.heads if not branch.startswith("editdesk/")]
        if self.tip is None and len(others) == 1 and not self._site.branch:
            self.branch = others[0]  # A bare repository whose HEAD was never pointed at its one branch.
        elif self.tip is None and others:
            raise GitError(
                f"{self._name}: the repository has no branch `{self.branch}`. "
                f"Set `branch` to one of: {one_line(', '.join(others))}."
            )

    async def tree(self) -> dict[str, TreeEntry]:
        """Every file, link and submodule on the branch."""
        entries = {}
        for line in (await self._text("ls-tree", "-r", "-l", "-z", self.tip)).split("\0") if self.tip else ():
            if line:
                facts, _, path = line.partition("\t")
                mode, _, blob, size = facts.split()
                entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else 0)
        return entries

    async def articles(self) -> list[Article]:
        """Those on the branch, and those that wait on a branch of their own."""
        tree = await self.tree()
        files = [(path, entry.id, True) for path, entry in tree.items() if entry.mode.startswith("100")]
        if any(branch.startswith(self.article_branch("")) for branch in self.heads):
            merged = ["--not", self.tip] if self.tip else []
            waiting = await self._text(
                "rev-list", "--objects", f"--branches={self.article_branch('*')}", *merged
            )
            files += [
                (line.partition(" ")[2], line.partition(" ")[0], False) for line in waiting.splitlines()
            ]
        placed = {
            file: place
            for file in files
            if (file[2] or file[0] not in tree) and (place := self._layout.place(file[0]))
        }
        unread = [file for file in placed if file not in self._articles]
        small = [file for file in unread if not file[2] or tree[file[0]].size <= MAX_BYTES]
        contents = dict(zip(small, await self._blobs([blob for _, blob, _ in small]), strict=True))
        for file in unread:
            # An oversized file is not read; a stand-in of the same fault gets it reported.
            content = contents[file] if file in contents else bytes(MAX_BYTES + 1)
            self._articles[file] = Article.from_bytes(file[0], content, placed[file], published=file[2])
        return [self._articles[file] for file in placed]

    async def publications(self) -> list[Publication]:
        """This site's commits on the remote, as of the last fetch."""
        branches = [
            branch
            for branch in self.heads
            if branch == self.branch or branch.startswith(self.article_branch(""))
        ]
        if not branches:
            return []
        trailers = "%x00".join(
            f"%(trailers:key=Editdesk-{name},valueonly,separator=%x20)" for name in ("Site", "Key", "Topic")
        )
        refs = "".join(
            f"refs/heads/{branch}\n" for branch in sorted(branches, key=lambda b: b != self.branch)
        )
        log = await self._text(
            "log",
            "--stdin",
            "--grep=^Editdesk-Key: ",
            f"--format=%H%x00%S%x00{trailers}",
            stdin=refs.encode(),
        )
        rows = [row for line in log.split("\n") if len(row := line.split("\0")) == 5]
        return [
            Publication(c, ref.removeprefix("refs/heads/"), key, topic)
            for c, ref, site, key, topic in rows
            if site == self._name
        ]

    async def commit(self, files: Mapping[str, str], subject: str, key: str, topic: str | None) -> str:
        """One commit on top of the branch, with these files and nothing else."""
        trailers = {"Site": self._name, "Key": key, "Topic": topic}
        message = "\n".join(
            [one_line(subject, 100), "", *(f"Editdesk-{k}: {v}" for k, v in trailers.items() if v), ""]
        )
        with tempfile.TemporaryDirectory(prefix="editdesk-") as temporary:
            index = {"GIT_INDEX_FILE": str(Path(temporary, "index"))}
            await self._git("read-tree", self.tip or "--empty", extra=index)
            for path, text in files.items():
                blob = await self._text("hash-object", "-w", "--stdin", stdin=text.encode())
                await self._git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}", extra=index)
            tree = await self._text("write-tree", extra=index)
        parent = ["-p", self.tip] if self.tip else []
        return await self._text("commit-tree", "--no-gpg-sign", tree, *parent, stdin=message.encode())

    async def push(self, commit: str, branch: str) -> None:
        await self._git("push", "--no-verify", "--", self._url, f"{commit}:refs/heads/{branch}")

    async def try_push(self) -> None:
        """Asks the remote for the right to push, and sends nothing."""
        commit = await self.commit({}, "A trial", "trial", None)
        await self._git(
            "push", "--dry-run", "--no-verify", "--", self._url, f"{commit}:refs/heads/{self.branch}"
        )

    async def check_out(self, folder: Path) -> None:
        if self.tip:
            with tempfile.TemporaryDirectory(prefix="editdesk-") as temporary:
                places = {"GIT_INDEX_FILE": str(Path(temporary, "index")), "GIT_WORK_TREE": str(folder)}
                await self._git("read-tree", "--reset", "-u", self.tip, extra=places)

    async def _blobs(self, ids: list[str]) -> list[bytes]:
        output = (
            await self._git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in ids).encode())
            if ids
            else b""
        )
        contents, position = [], 0
        for _ in ids:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            contents.append(output[start:end])
            position = end + 1
        return contents

    async def _text(self, *arguments: str, stdin: bytes = b"", extra: Mapping[str, str] | None = None) -> str:
        return (await self._git(*arguments, stdin=stdin, extra=extra)).decode(errors="replace").rstrip("\n")

    async def _git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        extra: Mapping[str, str] | None = None,
        outside: bool = False,
    ) -> bytes:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        environment = _IDENTITY | inherited | {"GIT_TERMINAL_PROMPT": "0", **(extra or {})}
        environment |= {} if outside else {"GIT_DIR": str(self._folder)}
        command = ["git", "-c", "gc.autoDetach=false", "-c", "log.showSignature=false", *arguments]
        what = f"{self._name}: git {arguments[0]} for {one_line(self._url)}"
        try:
            result = await run_program(
                command, folder=self._folder.parent, environment=environment, seconds=_SECONDS, stdin=stdin
            )
        except TimeoutError as error:
            raise GitError(f"{what} took more than {_SECONDS} s. Check that the remote is up.") from error
        except OSError as error:
            raise GitError(f"{what} could not start: {error.strerror}. Install git.") from error
        if result.status != 0:
            said = result.stderr.decode(errors="replace")
            fix = (
                "Git does not push into a checked-out branch: point `repo` at a bare repository."
                if "checked out branch" in said
                else "Check `repo`, and that git can reach it without a prompt."
            )
            raise GitError(f"{what} failed: {one_line(said, 300)} {fix}")
        return result.stdout
