"""From a draft to a commit on the site's remote. Every job and every approval comes through here."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence

from attrs import frozen

from editdesk.delivery.repository import Repository
from editdesk.drafts.commits import pack
from editdesk.drafts.folder import Draft
from editdesk.errors import GitError
from editdesk.git.clone import Publication

PUSHES = 12


@frozen
class Delivery:
    publication: Publication | None = None
    objections: Sequence[str] = ()
    """Why the article is held instead."""
    warnings: Sequence[str] = ()


async def deliver(repository: Repository, draft: Draft, fence: Callable[[], Awaitable[None]]) -> Delivery:
    """Safe to repeat, since it first looks for a commit with the run's key. It never forces a push.

    For a site with no repository it only runs the gate.
    """
    clone, manifest = repository.clone, draft.manifest
    failure = GitError(f"{repository.name}: the push was accepted, but the commit is not on the remote.")
    heads: dict[str, str] | None = None
    warnings: Sequence[str] = ()
    for pushes in range(PUSHES + 1):
        if clone:
            await clone.fetch()
            if publication := await repository.publication(manifest.key):
                return Delivery(publication, warnings=warnings)
            if clone.heads == heads or pushes == PUSHES:
                break  # Nobody else pushed first, so trying again would change nothing.
            heads = clone.heads
        pending = await pack(repository, draft)
        if pending.objections or not clone:
            return Delivery(objections=pending.objections)
        warnings = pending.warnings
        trailers = {"key": manifest.key, "topic": manifest.topic, "url": pending.url}
        commit = await clone.commit(pending.files, pending.subject, **trailers)
        branch = clone.article_branch(pending.name) if repository.site.publish == "branch" else clone.branch
        await fence()
        try:
            await clone.push(commit, branch, manifest.key)
        except GitError as error:
            failure = error
            await asyncio.sleep(random.uniform(0, 0.3 * pushes))
    raise failure
