"""Our own clone of a site's repository.

It is bare and is read and written with git's plumbing, so no path from the agent ever meets a file
system, no symbolic link is followed and none of the repository's hooks or filters run.
"""

import contextlib
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil
from pydantic import BaseModel

from editdesk.errors import GitError, PushRejected, UsageError
from editdesk.files import MAX_BYTES, decode, state_folder
from editdesk.git.bare import BareRepository, TreeEntry
from editdesk.git.changes import Change
from editdesk.redaction import one_line

_FALLBACK_IDENTITY = {"name": "editdesk", "email": "editdesk@localhost"}
_PUSH_LABEL = "EDITDESK_PUSH"
_RECENT_COMMITS = "--max-count=200"


class Publication(BaseModel):
    commit: str
    branch: str
    key: str
    topic: str
    url: str


class Clone(BareRepository):
    def __init__(self, project: Path, site: str, url: str, branch: str | None) -> None:
        super().__init__(state_folder(project) / "clones", site, url)
        self._wanted_branch = branch
        self._trees: dict[str, dict[str, TreeEntry]] = {}
        self.heads: dict[str, str] = {}
        self.branch = ""
        """The configured branch, or the remote's default one."""

    @property
    def tip(self) -> str | None:
        return self.heads.get(self.branch)

    def article_branch(self, slug: str) -> str:
        return f"editdesk/{self.site}/{slug}"

    def branch_named(self, slug: str) -> str | None:
        """Names the branch, if there is one, that would keep this slug's branch from being created."""
        ours = f"{self.article_branch(slug)}/".lower()
        return next((f"the branch {h}" for h in self.heads if f"{h}/".lower().startswith(ours)), None)

    async def fetch(self) -> None:
        await self.update()
        await self.open()

    async def open(self) -> None:
        """Reads the branches as they were last fetched."""
        listed = await self.text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        # A name can hold no ASCII space or line break, but it can hold any other.
        self.heads = dict(line.split(" ") for line in listed.split("\n") if line)
        default = (await self.text("symbolic-ref", "HEAD")).removeprefix("refs/heads/")
        self.branch = self._wanted_branch or default
        others = [branch for branch in self.heads if not branch.startswith("editdesk/")]
        if self.tip is None and len(others) == 1 and not self._wanted_branch:
            self.branch = others[0]  # A bare repository whose HEAD was never pointed at its one branch.
        elif self.tip is None and others:
            fix = f"Set `branch` to one of: {one_line(', '.join(others))}."
            raise GitError(f"{self.site}: the repository has no branch `{self.branch}`. {fix}")

    async def tree(self) -> dict[str, TreeEntry]:
        """Every file, link and submodule on the branch."""
        if self.tip and self.tip not in self._trees:
            self._trees = {self.tip: await self.tree_of(self.tip)}
        return self._trees.get(self.tip or "", {})

    async def paths(self) -> list[str]:
        return [path for path, entry in (await self.tree()).items() if entry.is_file]

    async def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        tree = await self.tree()
        small = [path for path in paths if tree[path].size <= MAX_BYTES]
        contents = dict(zip(small, await self.blobs([tree[path].id for path in small]), strict=True))
        # An oversized file is not read. Padding of the same size gets it reported as too large.
        return {path: contents[path] if path in contents else bytes(MAX_BYTES + 1) for path in paths}

    async def recently_added(self) -> list[str]:
        """Newest first."""
        options = (_RECENT_COMMITS, "--format=", "--name-only", "--no-renames", "--diff-filter=A", "-z")
        return (await self.text("log", *options, self.tip, "--")).split("\0") if self.tip else []

    async def commit_offsets(self) -> Counter[str]:
        """The authors' offsets from UTC, such as `+0900`."""
        options = (_RECENT_COMMITS, "--format=%ad", "--date=format:%z")
        return Counter((await self.text("log", *options, self.tip, "--")).split() if self.tip else ())

    async def unmerged(self, is_article: Callable[[str], object]) -> dict[str, bytes]:
        """The new articles on other branches, whether ours or the owner's."""
        if set(self.heads.values()) <= {self.tip}:
            return {}
        merged = ["--not", self.tip] if self.tip else []
        tree = await self.tree()
        only_files = (f"--filter=blob:limit={MAX_BYTES}", "--filter=object:type=blob")
        listed = await self.text("rev-list", "--objects", *only_files, "--branches", *merged)
        found = (line.partition(" ") for line in reversed(listed.split("\n")))
        ids = {path: blob for blob, _, path in found if path and path not in tree and is_article(path)}
        return dict(zip(ids, await self.blobs(list(ids.values())), strict=True))

    async def waiting_changes(self) -> list[Change]:
        """What our fixes and revisions change on branches that have not been merged."""
        ours = (self.article_branch("fix-"), self.article_branch("revise-"))
        changes = []
        for head in (head for name, head in self.heads.items() if name.startswith(ours) and self.tip):
            listed = await self.text(
                "diff", "--raw", "--no-abbrev", "--diff-filter=M", "-z", f"{self.tip}...{head}"
            )
            fields = listed.split("\0")
            for facts, path in zip(fields[::2], fields[1::2], strict=False):
                with contextlib.suppress(UsageError):
                    before, after = (decode(blob, path) for blob in await self.blobs(facts.split()[2:4]))
                    changes.append(Change(path, before, after))
        return changes

    async def publications(self, is_wanted: Callable[[str], bool] | None = None) -> list[Publication]:
        """As of the last fetch. `is_wanted` picks them by their site, which by default must be this one."""
        branches = [name for name in self.heads if name == self.branch or name.startswith("editdesk/")]
        if not branches:
            return []
        names = ("Site", "Key", "Topic", "Url")
        trailers = "%x00".join(f"%(trailers:key=Editdesk-{name},valueonly,separator=%x20)" for name in names)
        refs = "".join(f"refs/heads/{b}\n" for b in sorted(branches, key=lambda b: b != self.branch))
        options = ("--stdin", "--grep=^Editdesk-Key: ", f"--format=%H%x00%S%x00{trailers}")
        log = await self.text("log", *options, stdin=refs.encode())
        rows = [row for line in log.split("\n") if len(row := line.split("\0")) == 6]
        ours = (row for row in rows if (is_wanted or self.site.__eq__)(row[2]))
        return [
            Publication(commit=commit, branch=ref.removeprefix("refs/heads/"), key=key, topic=topic, url=url)
            for commit, ref, _, key, topic, url in ours
        ]

    async def commit(self, files: Mapping[str, bytes], subject: str, **trailers: str | None) -> str:
        """One commit on top of the branch, with these files and nothing else."""
        modes = {path: entry.mode for path, entry in (await self.tree()).items() if path in files}
        named = ({"site": self.site} | trailers).items()
        lines = "".join(f"Editdesk-{name.title()}: {value}\n" for name, value in named if value)
        message = f"{one_line(subject, 100)}\n\n{lines}"
        with tempfile.TemporaryDirectory(prefix="editdesk-") as temporary:
            index = {"GIT_INDEX_FILE": str(Path(temporary, "index"))}
            await self.git("read-tree", self.tip or "--empty", extra=index)
            for path, content in files.items():
                blob = await self.text("hash-object", "-w", "--stdin", stdin=content)
                entry = f"{modes.get(path, '100644')},{blob},{path}"
                await self.git("update-index", "--add", "--cacheinfo", entry, extra=index)
            tree = await self.text("write-tree", extra=index)
        parent = ["-p", self.tip] if self.tip else []
        settings = await self.settings()
        # `commit-tree` does not read this setting by itself.
        signs = settings.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")
        signing = "--gpg-sign" if signs else "--no-gpg-sign"
        identity = _missing_identity(settings)
        return await self.text("commit-tree", signing, tree, *parent, stdin=message.encode(), extra=identity)

    async def push(self, commit: str, branch: str, key: str) -> None:
        label = {_PUSH_LABEL: f"{self.site}/{key}"}
        try:
            await self.git(
                "push", "--no-verify", "--", self.url, f"{commit}:refs/heads/{branch}", extra=label
            )
        except GitError as error:
            raise PushRejected(str(error)) from error

    def is_pushing(self, key: str) -> bool:
        """A git goes on when the process that started it is killed, and its push may still arrive."""
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(psutil.Error):
                is_push = process.info["name"] == "git" and "push" in process.cmdline()
                if is_push and process.environ().get(_PUSH_LABEL) == f"{self.site}/{key}":
                    return True
        return False

    async def try_push(self, branch: str) -> None:
        """Makes and signs a commit, asks the remote for the right to push it, and sends nothing."""
        commit = await self.commit({}, "A trial")
        # The plus keeps somebody else's push at this moment from failing the trial. A dry run forces nothing.
        await self.git("push", "--dry-run", "--no-verify", "--", self.url, f"+{commit}:refs/heads/{branch}")


def _missing_identity(settings: Mapping[str, str]) -> dict[str, str]:
    """Our own name and address, for whichever the owner's git has not been given."""
    return {
        variable: value
        for role in ("author", "committer")
        for field, value in _FALLBACK_IDENTITY.items()
        for variable in [f"GIT_{role}_{field}".upper()]
        if not (settings.get(f"{role}.{field}") or settings.get(f"user.{field}") or os.environ.get(variable))
        and not (field == "email" and os.environ.get("EMAIL"))
    }
