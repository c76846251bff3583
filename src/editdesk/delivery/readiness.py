"""What would stop an article on its way to the blog, found before anything is paid for."""

import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath

from editdesk.blog.layout import Layout
from editdesk.delivery.destinations import destination_of
from editdesk.delivery.repository import Repository
from editdesk.errors import GitError
from editdesk.gate.rules import command
from editdesk.git.bare import BareRepository
from editdesk.git.checkout import fetch_submodules
from editdesk.git.clone import Clone
from editdesk.policy.config import Site


async def writing_obstacles(repository: Repository) -> list[str]:
    """What would keep any article from passing the gate."""
    blog = await repository.blog()
    clone = repository.clone
    gate = repository.site.gate
    found = []
    if problem := blog.generator.path_problem(blog.generator.clues.sample):
        found.append(f"{repository.name}: `path` is {blog.site.path!r}, but {problem}")
    if gate.command and command.RULE.severity_on(gate):
        program = gate.command[0].replace("{project}", str(repository.project))
        # A relative path is looked for in the checkout, which does not exist yet.
        if ("/" not in program or program.startswith("/")) and not shutil.which(program):
            where = "cannot be run" if "/" in program else "is not on PATH"
            found.append(f"{repository.name}: `{program}` {where}. Install it, or correct gate.command.")
        try:
            if clone and clone.tip:
                await fetch_submodules(clone, clone.tip)
        except GitError as error:
            found.append(str(error))
    return found


async def delivery_obstacles(site: Site, clone: Clone | None) -> list[str]:
    """What would keep a finished article from being pushed. The clone must have been fetched."""
    if clone is None:
        return []
    destination = destination_of(site)
    branch = destination.branch(clone, "editdesk-trial")
    found = [*destination.obstacles(clone), *[one async for one in _in_repository(site, clone, branch)]]
    try:
        if not found:
            await clone.try_push(branch)
    except GitError as error:
        found.append(str(error))
    return found


async def _in_repository(site: Site, clone: Clone, branch: str) -> AsyncIterator[str]:
    name = clone.site
    tree = await clone.tree()
    layout = Layout(site.path, site.languages)
    above = {str(parent) for folder in layout.folders for parent in PurePosixPath(folder, "file").parents}
    for path in sorted(above & tree.keys()):
        yield f"{name}: {path} is a link, a file or a submodule, so nothing can go below it. Change `path`."
    if Path(clone.url).is_absolute():
        async for obstacle in _in_local_repository(clone, branch):
            yield obstacle


async def _in_local_repository(clone: BareRepository, branch: str) -> AsyncIterator[str]:
    """A trial push to a folder checks neither of these."""
    root = Path(clone.url)
    folder = root / ".git" if (root / ".git").is_dir() else root
    if any(part.exists() and not os.access(part, os.W_OK) for part in (folder / "objects", folder / "refs")):
        yield f"{clone.site}: {folder} cannot be written by this user. Give it the right to write there."
    there = {"GIT_DIR": str(folder)}
    if folder != root and await clone.text("branch", "--show-current", extra=there) == branch:
        asked = ("config", "--default", "refuse", "receive.denyCurrentBranch")
        if (await clone.text(*asked, extra=there)).lower() in ("refuse", "true"):
            yield (
                f"{clone.site}: {root} has `{branch}` checked out, and git does not push into a checked-out "
                "branch. Point `repo` at its remote or at a bare repository, or run "
                "`git config receive.denyCurrentBranch updateInstead` there."
            )
