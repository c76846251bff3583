"""A throwaway working copy of a site, with its submodules, in which the site's own command can run."""

import os
import posixpath
import re
from pathlib import Path

from attrs import frozen

from editdesk.errors import GitError
from editdesk.git.bare import SUBMODULE, BareRepository
from editdesk.redaction import one_line

_MAX_DEPTH = 5


@frozen
class Submodule:
    path: str
    bare: BareRepository
    commit: str


async def check_out(bare: BareRepository, commit: str, folder: Path) -> None:
    """With a `.git` of its own, which Hugo's `enableGitInfo` needs.

    No hook or filter runs, so a file that is kept in Git LFS is there as its pointer.
    """
    modules = [Submodule("", bare, commit), *await fetch_submodules(bare, commit)]
    for module in modules:
        target = folder / module.path
        options = ("--shared", "--no-checkout", "--template=")
        cloning = ("clone", *options, "--", str(module.bare.folder), str(target))
        await module.bare.git(*cloning, outside=True, extra={"GIT_ALLOW_PROTOCOL": "file"})
        inside = {"GIT_DIR": str(target / ".git"), "GIT_WORK_TREE": str(target)}
        await module.bare.git("update-ref", "--no-deref", "HEAD", module.commit, extra=inside)
        await module.bare.git("read-tree", "--reset", "-u", module.commit, extra=inside)


async def fetch_submodules(
    parent: BareRepository, commit: str, prefix: str = "", depth: int = 0
) -> list[Submodule]:
    """Those inside others too. Only a commit that the cache lacks is fetched."""
    tree = await parent.tree_of(commit)
    modules = []
    if ".gitmodules" not in tree:
        return []
    settings = await parent.settings("--blob", f"{commit}:.gitmodules")
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    urls = {settings[f"{name}.path"]: settings.get(f"{name}.url") for name in names}
    for path, entry in tree.items():
        if entry.mode != SUBMODULE or not (url := urls.get(path)):
            continue
        where = f"{parent.site}: the submodule {one_line(prefix + path)}"
        if depth == _MAX_DEPTH:
            raise GitError(f"{where} is nested more than {_MAX_DEPTH} deep. Flatten the submodules.")
        # As in git itself, a repository from elsewhere may not name a folder on this machine.
        is_local = os.path.isabs(parent.url) or parent.url.startswith("file:")  # noqa: PTH117
        variables = {} if is_local else {"GIT_PROTOCOL_FROM_USER": "0"}
        bare = BareRepository(parent.folder.parent, parent.site, _resolved(url, parent.url), variables)
        try:
            await _fetch_commit(bare, entry.id)
        except GitError as error:
            fix = "Check its `url` in .gitmodules."
            raise GitError(f"{where} cannot be fetched for gate.command. {fix} {error}") from error
        modules.append(Submodule(prefix + path, bare, entry.id))
        modules += await fetch_submodules(bare, entry.id, f"{prefix}{path}/", depth + 1)
    return modules


async def _fetch_commit(bare: BareRepository, commit: str) -> None:
    async def is_there() -> bool:
        asked = f"{commit}\n".encode()
        return bare.exists and "missing" not in await bare.text("cat-file", "--batch-check", stdin=asked)

    if not await is_there():
        await bare.update()
    if not await is_there():
        # A theme can be pinned to a commit that only a tag reaches.
        await bare.git("fetch", "--no-tags", "--", bare.url, f"{commit}:refs/pinned/{commit}")


def _resolved(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"\w+://[^/]*|[^/:]+:|", parent)
    start = host[0] if host else ""
    return start + posixpath.normpath(posixpath.join(parent.removeprefix(start), url))
