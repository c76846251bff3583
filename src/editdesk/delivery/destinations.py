"""Where a commit goes, for each value of `publish`. A destination says what it has already, and writes."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence

from attrs import Factory, frozen

from editdesk.git.clone import Clone, Publication
from editdesk.policy.config import Publish, Site


@frozen
class Commit:
    """What a draft would put on the blog as it is now, or why it cannot go there."""

    objections: Sequence[str] = ()
    warnings: Sequence[str] = ()
    files: Mapping[str, bytes] = Factory(dict)
    subject: str = ""
    name: str = ""
    """The last part of its branch's name, if it gets a branch."""
    trailers: Mapping[str, str | None] = Factory(dict)
    conflicts: Mapping[str, str] = Factory(dict)
    """New texts for the draft's files, in which a person can settle a conflict with the blog."""


@frozen
class Destination:
    """The blog's own branch."""

    needs_approval: bool = False

    effect = "commits this text to the blog"
    builds_page = True
    """Whether the page appears with no further step by the owner."""

    def branch(self, clone: Clone, name: str) -> str:
        return clone.branch

    def obstacles(self, clone: Clone) -> Iterator[str]:
        return iter(())

    async def has(self, clone: Clone, key: str) -> Publication | None:
        """Looks on the branches of every destination, since `publish` may have changed."""
        return next((found for found in await clone.publications() if found.key == key), None)

    async def write(
        self, clone: Clone, commit: Commit, key: str, fence: Callable[[], Awaitable[None]]
    ) -> None:
        """Raises PushRejected if the remote does not take it. It never forces."""
        made = await clone.commit(commit.files, commit.subject, key=key, **commit.trailers)
        await fence()
        await clone.push(made, self.branch(clone, commit.name), key)


class OwnBranch(Destination):
    """A branch for each commit, which the owner merges."""

    effect = "pushes this text as a branch"
    builds_page = False

    def branch(self, clone: Clone, name: str) -> str:
        return clone.article_branch(name)

    def obstacles(self, clone: Clone) -> Iterator[str]:
        for branch in clone.heads.keys() & {"editdesk", f"editdesk/{clone.site}"}:
            yield (
                f"{clone.site}: the remote has a branch `{branch}`, so git cannot create "
                f'`{clone.article_branch("<slug>")}`. Rename that branch, or set publish = "push".'
            )


DESTINATIONS: dict[Publish, Destination] = {
    "draft": Destination(needs_approval=True),
    "push": Destination(),
    "branch": OwnBranch(),
}


def destination_of(site: Site) -> Destination:
    return DESTINATIONS[site.publish]
