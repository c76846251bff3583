"""The one place that changes a stored draft, and derives its folder, its review and its record from it."""

import asyncio
import operator
from collections.abc import Callable, Mapping, Sequence

import httpx
from attrs import Factory, frozen

from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import all_waiting, has_missed_an_edit, merged, without_site
from editdesk.drafts.migration import is_untouched
from editdesk.drafts.ports import Reviews, Store, TooLarge
from editdesk.drafts.review_page import question_about, review_page
from editdesk.drafts.states import Action
from editdesk.errors import EditdeskError, UsageError
from editdesk.history.record import ArticleRecord, RunName, RunRecord, now
from editdesk.history.records import Records
from editdesk.history.summary import account
from editdesk.locks import Locks, decision_lock, site_lock
from editdesk.policy.config import Config
from editdesk.redaction import one_line


@frozen
class Drafts:
    """Whoever changes a draft holds its decision's lock, or is its run, for which every decision waits."""

    config: Config
    store: Store
    reviews: Reviews
    records: Records
    locks: Locks
    _too_large: set[RunName] = Factory(set)

    @property
    def folders(self) -> Folders:
        return Folders(self.config)

    async def read(self, run: RunName, named: Draft | None = None) -> tuple[Draft | None, Draft | None]:
        """The stored version and the latest. The folder of `named` counts, even if it is a copy."""
        stored = (await self.store.drafts_of([run])).get(run)
        if named and named.is_copy:
            here: Draft | None = self.folders.read(named.folder, is_copy=True)
        else:
            sites = [named.folder.parent.name] if named else []
            here = self.folders.of_run(run, *sites, *([stored.site] if stored else []))
        found = await merged(self.store, filter(None, [here]), filter(None, [stored]))
        return found.get(run, (None, None))

    async def check_in(self, stored: Draft | None, draft: Draft, *, is_first: bool = False) -> Draft:
        """Stores the draft if it is a new version, and writes it to its folder if it has one here."""
        if stored and stored.text_id != draft.text_id and has_missed_an_edit(draft, stored):
            self.folders.set_beside(draft, stored)  # Two people have edited at once.
        if is_new := stored is None or not _is_same(stored, draft):
            draft = draft.but(version=max(draft.version, stored.version + 1 if stored else 1))
        # An edit is noted in its folder first, or a lost reply would hide that the store has it.
        draft = self.folders.write(draft) if draft.checkout and draft.is_open else draft
        if is_new or (stored and _lacks_texts(stored, draft)):
            try:
                await self.store.put(draft.without_secrets(), is_first=is_first)
            except TooLarge:
                self._too_large.add(draft.run)
                if is_new:  # Its state has an owner all the same, so it can be decided where its files are.
                    await self.store.put(draft.without_secrets().but(texts={}))
        return self.folders.write(draft) if draft.checkout else draft

    async def save_for_run(self, new: Draft, written: Mapping[str, str], *, is_first: bool) -> Draft:
        """A run works in its folder, and checks that in as it ends. It undoes no edit and no decision."""
        earlier = None if is_first else (await self.read(new.run))[1]
        if earlier is None or not earlier.is_open:
            return await asyncio.to_thread(self.folders.write, earlier or new)
        earlier = earlier.with_secrets(new.texts)
        is_same_work = (earlier.files, earlier.repairs) == (new.files, new.repairs)
        if is_same_work and (earlier.problem or (earlier.is_whole and not is_untouched(earlier, written))):
            earlier = earlier.after("edit", findings=new.findings)
        else:
            earlier = earlier.after("edit", **{k: v for k, v in new if k not in ("version", "checkout")})
        return self.folders.write(earlier)

    async def change(self, draft: Draft, action: Action, **fields: object) -> Draft:
        """`draft` must have been checked in."""
        return await self.check_in(draft.without_secrets(), draft.after(action, **fields))

    async def sync(self, run: RunName, named: Draft | None = None) -> Draft | None:
        stored, draft = await self.read(run, named)
        if draft is None:
            await self.reviews.withdraw(run, f"{'/'.join(run)} is gone, and needs no decision.")
            return None
        draft = await self.check_in(stored, draft)
        record = await self.records.find(*run)
        decided = draft.without_secrets().review, draft.status == "published"
        if record and (record.review, record.is_published) != decided:
            record = await self.restate(draft, record)
        await self.show(draft, record)
        return draft

    async def restate(
        self, draft: Draft, record: RunRecord | None, warnings: Sequence[str] = ()
    ) -> RunRecord:
        record = record_of(draft, record)
        record = record.but(warnings=list(dict.fromkeys([*record.warnings, *warnings])), updated_at=now())
        await self.records.save(record)
        await self.records.restate(record, draft.shown_texts)
        return record

    async def show(self, draft: Draft, record: RunRecord | None) -> None:
        """Gives an open draft its review, and ends that of any other."""
        if not draft.is_open:
            await self.reviews.withdraw(draft.run, account(record_of(draft, record)))
            await self.store.retire(draft.without_secrets())
        elif draft.problem:
            raise UsageError(draft.problem)
        elif draft.run in self._too_large:
            await self.reviews.withdraw(draft.run, _TOO_LARGE)
            raise UsageError(_TOO_LARGE)
        elif draft.texts and draft.site in self.config.sites and await self.reviews.exist():
            await self.reviews.ask(draft, self.question(draft), await self.page(draft, record))

    def repository_of(self, draft: Draft) -> Repository:
        if draft.site not in self.config.sites:
            raise UsageError(without_site(draft))
        return Repository(self.config, draft.site)

    def question(self, draft: Draft) -> str:
        return question_about(draft, self.config.site(draft.site))

    async def page(self, draft: Draft, record: RunRecord | None) -> str:
        site = self.config.site(draft.site)
        return await asyncio.to_thread(review_page, draft.without_secrets(), record or record_of(draft), site)

    async def sweep(self, warn: Callable[[str], None]) -> None:
        """Catches up with edits, changes of config and cancelled reviews. No draft can stop the others."""
        questions = await self.reviews.questions() if await self.reviews.exist() else None
        found = await all_waiting(self.store, folders := self.folders)
        for problem in dict.fromkeys(folders.problems):
            warn(problem)
        for run in dict.fromkeys([*found, *(run for run in questions or () if run[0] in self.config.sites)]):
            stored, draft = found.get(run, (None, None))
            try:
                if not (stored and draft and self._is_up_to_date(stored, draft, questions)):
                    await self._sync_if_idle(run, draft)
                if draft and draft.is_open and draft.site not in self.config.sites:
                    warn(without_site(draft))
            except httpx.TransportError:
                raise
            except Exception as error:
                cause = str(error) if isinstance(error, EditdeskError) else one_line(repr(error), 400)
                warn(
                    f"The draft {draft.name if draft else '/'.join(run)} cannot be shown for review. {cause}"
                )

    def _is_up_to_date(self, stored: Draft, draft: Draft, questions: dict[RunName, set[str]] | None) -> bool:
        seen = draft.checkout
        if seen and (
            seen.problem or (seen.fields.get("version"), seen.texts) != (draft.version, draft.texts)
        ):
            return False
        can_be_asked = questions is not None and draft.texts and draft.site in self.config.sites
        is_asked = not can_be_asked or (questions or {}).get(draft.run) == {self.question(draft)}
        return draft.is_open and is_asked and _is_same(stored, draft) and not _lacks_texts(stored, draft)

    async def _sync_if_idle(self, run: RunName, draft: Draft | None) -> None:
        """A run or a decision that is under way does all this by itself."""
        if await self.locks.holder(site_lock(run[0])) == run[1]:
            return
        if lock := await self.locks.take(decision_lock(*run)):
            try:
                record = await self.records.find(*run)
                if not (record and record.outcome == "running"):
                    await self.sync(run, draft)
            finally:
                await self.locks.release(lock)


_TOO_LARGE = (
    "The server will not take a draft of its size. Decide on it with `editdesk review`, where its files are."
)


def record_of(draft: Draft, record: RunRecord | None = None) -> RunRecord:
    """The run's record after a decision. A draft outlives the loss of the database, so one may be made up."""
    record = record or RunRecord(site=draft.run[0], key=draft.key, job=draft.job, topic=draft.topic)
    if record.is_published and draft.status != "published":
        return record
    record = record.but(
        review=draft.review,
        ended_at=record.ended_at or now(),
        article=ArticleRecord(title=draft.title, slug=draft.slug, category=draft.category),
        outputs=list(map(str, draft.paths.values())) if draft.checkout else record.outputs,
    )
    if made := draft.publication:
        record = record.but(commit=made.commit, branch=made.branch, url=made.url or None)
    if draft.status in ("published", "approved"):
        outcome = "drafted" if draft.status == "approved" else "published"
        return record.but(outcome=outcome, reason=None, findings=[])
    if draft.status == "held" and draft.findings:
        return record.but(outcome="held", reason=draft.findings[0], findings=list(draft.findings))
    # A failed run would otherwise deliver the article when it is resumed.
    return record if record.is_finished else record.but(outcome="held")


def _is_same(stored: Draft, draft: Draft) -> bool:
    """The texts are compared by their id."""
    fields = (one.model_dump(exclude={"texts"}) for one in (stored, draft.without_secrets()))
    return stored.version > 0 and operator.eq(*fields)


def _lacks_texts(stored: Draft, draft: Draft) -> bool:
    return draft.is_open and bool(draft.texts) and not stored.texts
