"""A draft while its decision's lock is held, with the secrets that the store has masked put back."""

import contextlib

from attrs import evolve, frozen

from editdesk.agents.outputs import download
from editdesk.agents.service import Service, connect, explained
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.states import REFUSALS
from editdesk.drafts.store import Drafts
from editdesk.errors import EditdeskError, GitError, UsageError
from editdesk.history.record import Review, RunRecord
from editdesk.locks import Lock
from editdesk.policy.handback import read_repairs
from editdesk.redaction import unmasked


@frozen
class LockedDraft:
    drafts: Drafts
    draft: Draft
    record: RunRecord | None
    lock: Lock

    async def whole(self) -> Draft:
        """With its secrets, and in a folder on this machine."""
        drafts = self.drafts
        draft = self.draft
        if draft.problem:
            raise UsageError(draft.problem)
        draft = await made_whole(drafts, draft)
        if self.draft.is_whole and draft.texts != self.draft.texts:
            draft = await drafts.change(self.draft, "edit", texts=draft.texts)
        draft = drafts.folders.fetch(draft)
        if draft.has_stand_ins or not draft.is_whole:
            cause = (
                "something like a secret in place of each `[withheld-…]`" if draft.texts else "so much text"
            )
            fix = "Put it into the files here, or decide on the machine where it was typed."
            raise UsageError(f"{draft.name} had {cause}, which the server does not keep. {fix}")
        return draft

    async def reopened(self) -> "LockedDraft":
        """With what has been edited in its folder since the decision."""
        await self.confirm()
        await self.drafts.change(self.draft.but(checkout=None), "reopen")
        stored, draft = await self.drafts.read(self.draft.run, self.draft)
        return evolve(self, draft=await self.drafts.check_in(stored, draft or self.draft))

    async def confirm(self) -> None:
        if not await self.drafts.locks.is_held(self.lock):
            raise UsageError(f"Another decision on {self.draft.name} came first. See `editdesk review show`.")

    async def give_way_to(self, new: Draft) -> tuple[Draft, Draft]:
        """Returns both drafts in their new folders, the old one with any edits that it has had meanwhile."""
        await self.confirm()
        old = await self.drafts.sync(self.draft.run, self.draft) or self.draft
        if old.replaced_by != new.key:
            review = Review(decision="revised", note=new.note)
            old = await self.drafts.change(old, "replace", replaced_by=new.key, review=review)
        old, new = self.drafts.folders.swap(old, new)
        await self.drafts.restate(old, self.record)
        return old, new

    async def require_unpublished(self) -> None:
        """An approval that was killed may have pushed and recorded nothing, so only the remote can tell."""
        draft = self.draft
        if draft.site not in self.drafts.config.sites:
            return
        repository = self.drafts.repository_of(draft)
        if not (clone := repository.clone):
            return
        if clone.is_pushing(draft.key):
            raise UsageError(f"An earlier push of {draft.name} is still under way. Try again in a moment.")
        try:
            await clone.fetch()
        except GitError as error:
            cause = f"{draft.name} stays as it is, since only the repository can tell if it was pushed."
            raise GitError(f"{cause} {error}") from error
        if await repository.publication(draft.key):
            raise UsageError(REFUSALS["published"].format(name=draft.name))


async def made_whole(drafts: Drafts, draft: Draft) -> Draft:
    """Puts back what the store has masked, on a machine that does not have the draft's own files.

    It stays as it is if a person typed the secret, or if the blog or the session is out of reach.
    """
    repository = drafts.repository_of(draft)
    if draft.has_stand_ins:
        with contextlib.suppress(EditdeskError), explained():
            await repository.fetch_once()
            async with connect(repository.config, needs_key=False) as service:
                origins = await _origins(drafts, repository, service, draft)
            if not draft.is_whole:
                return draft.with_secrets(origins)
            # A person has edited it with the stand-ins in place.
            return draft.but(
                texts={name: unmasked(text, origins[name]) for name, text in draft.texts.items()}
            )
    return draft


async def _origins(drafts: Drafts, repository: Repository, service: Service, draft: Draft) -> dict[str, str]:
    """By file, all that its text came from: the blog or an earlier draft, and then the agent."""
    published = {article.file: article.text for article in (await repository.blog()).articles}
    found = {name: published.get(path, "") for name, path in draft.targets.items()}
    replaced = [(draft.run[0], draft.replaces)] if draft.replaces else []
    for earlier in (await drafts.store.drafts_of(replaced)).values():
        texts = await _origins(drafts, repository, service, earlier)
        found = {name: texts.get(f"{name}.md", "") for name in draft.paths}
    repairs = ""
    if service.has_key:
        found |= {
            code: (await download(service, file, code)).text for code, file in draft.files.items() if file
        }
        answers = [read_repairs((await download(service, file, "")).text, None)[0] for file in draft.repairs]
        repairs = "\n".join(text for answer in answers for text in answer.values())
    return {file: found.get(file.removeprefix("before/")[:-3], "") + repairs for file in draft.file_names}
