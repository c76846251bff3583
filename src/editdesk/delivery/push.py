"""From a checked text to a commit on the site's remote. Every job and every approval comes through here."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from editdesk.delivery.destinations import Commit
from editdesk.delivery.repository import Repository
from editdesk.errors import GitError, PushRejected
from editdesk.git.clone import Publication

PUSHES = 12


async def deliver(
    repository: Repository,
    key: str,
    prepare: Callable[[], Awaitable[Commit]],
    fence: Callable[[], Awaitable[None]],
) -> tuple[Publication | None, Commit]:
    """Safe to repeat, since it first looks for a commit with the run's key.

    For a site with no repository it only prepares the commit, which runs the gate.
    """
    if not (clone := repository.clone):
        return None, await prepare()
    failure = GitError(f"{repository.name}: the push was accepted, but the commit is not on the remote.")
    heads = None
    commit = Commit()
    for pushes in range(PUSHES + 1):
        await clone.fetch()
        if publication := await repository.publication(key):
            return publication, commit
        if clone.heads == heads or pushes == PUSHES:
            break  # Nobody else pushed first, so trying again would change nothing.
        heads = clone.heads
        commit = await prepare()
        if commit.objections:
            return None, commit
        try:
            await repository.destination.write(clone, commit, key, fence)
        except PushRejected as error:
            failure = error
            await asyncio.sleep(random.uniform(0, 0.3 * pushes))
    raise failure
