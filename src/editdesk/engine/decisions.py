"""A person's decision on a draft. Decisions take turns, and a later one is told of the earlier."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Awaitable, Callable

from attrs import frozen

from editdesk.agents.marks import Ending
from editdesk.agents.service import connect
from editdesk.articles.changes import CONFLICT
from editdesk.articles.delivery import deliver
from editdesk.articles.drafts import Draft, find_draft
from editdesk.articles.site_articles import SiteArticles
from editdesk.engine.claims import decision_claim, holding, site_claim
from editdesk.engine.downloads import download_draft
from editdesk.engine.manuscripts import published
from editdesk.engine.ports import Claim, Claims, Records
from editdesk.engine.recorder import Listener, Recorder
from editdesk.errors import GitError, UsageError
from editdesk.events import Ended
from editdesk.files import digest
from editdesk.history.record import Review, RunRecord
from editdesk.policy.config import Config
from editdesk.policy.request import Request
from editdesk.waiting import poll

_WIND_UP_SECONDS = 25
"""How long a run may keep its claim after it has saved its record, while it sends a notification."""


@frozen
class Decisions:
    config: Config
    records: Records
    claims: Claims
    listen: Listener

    async def draft_named(self, name: str) -> Draft:
        """A draft that another worker saved is fetched again from its session."""
        try:
            return find_draft(self.config, name)
        except UsageError:
            site, _, rest = name.partition("/")
            records = await self.records.latest(site, 200) if rest else await self.records.with_key(name)
            matches = [
                record
                for record in records
                if record.outputs and record.article
                if (rest or name).lower() in (record.key.lower(), record.article.slug.lower())
            ]
            if len(matches := [record for record in matches if record.awaits_review] or matches) != 1:
                raise
        async with connect(self.config) as service:
            collection = SiteArticles(self.config, matches[0].site)
            return await download_draft(service, self.records, collection, matches[0].key)

    async def request_to_send_back(self, draft: Draft, note: str) -> Request:
        """The key follows from the draft and the note, so that the same command never pays twice."""
        manifest = draft.manifest
        request = Request.of(job="revise", draft=manifest.key, note=note, draft_only=True)
        if manifest.replaces and manifest.note == request.note:
            record = await self.records.find(manifest.site, manifest.key)
            if not (record and record.is_finished and draft.edited_files()):
                return request.model_copy(update={"key": manifest.key, "draft": manifest.replaces})
        first_key = re.sub(r"-r[0-9a-f]{8}$", "", manifest.key)[:190]
        key = f"{first_key}-r{digest(repr([manifest.key, request.note, draft.contents()]))[:8]}"
        if manifest.replaced_by != key:
            _require_open(draft, await self.records.find(manifest.site, manifest.key))
        return request.model_copy(update={"key": key})

    @contextlib.asynccontextmanager
    async def sending_back(self, site: str, request: Request) -> AsyncIterator["ReturnedDraft"]:
        """Other decisions on the draft wait until its revision has ended."""
        async with self._turn(await self.draft_named(f"{site}/{request.draft}")) as turn:
            draft, collection, recorder, claim = turn
            if draft.manifest.replaced_by != request.key:
                _require_open(draft, recorder.record)
                await _require_unpublished(draft, collection, recorder.record)
            for change in (change for change in draft.changes().values() if CONFLICT.search(change.after)):
                raise UsageError(f"{draft.name} has conflict marks in its {change.path}. Settle them first.")
            contents, confirm = draft.contents(), functools.partial(self._confirm, draft, claim)
            yield ReturnedDraft(draft, contents, bool(draft.edited_files()), collection, recorder, confirm)

    async def approve(self, draft: Draft) -> RunRecord:
        """The gate judges the files as they are now. What it finds keeps the article held."""
        async with self._turn(draft) as (draft, collection, recorder, claim):
            _require_standing(draft, recorder.record)
            delivery = await deliver(collection, draft, lambda: self._confirm(draft, claim))
            publication, objections = delivery.publication, tuple(delivery.objections)
            recorder.warn(*delivery.warnings)
            recorder.note_draft(draft)
            if objections:
                recorder.end(Ending(outcome="held", reason=objections[0], findings=objections))
            else:
                recorder.end(published(publication) if publication else Ending(outcome="drafted"))
                if draft.manifest.status != "published":
                    recorder.note_review(Review(decision="approved"))
            await recorder.save()
            accepted = "published" if publication else "approved"
            draft.updated(status="held" if objections else accepted, findings=objections)
        recorder.tell(Ended())
        return recorder.record

    async def reject(self, draft: Draft, note: str | None) -> RunRecord:
        """The files stay where they are."""
        async with self._turn(draft) as (draft, collection, recorder, claim):
            record = recorder.record
            await _require_unpublished(draft, collection, record)
            if draft.manifest.replaced_by and not draft.is_open:
                _require_standing(draft, record)
            if claim.contested and draft.manifest.status == "approved":
                raise UsageError(f"{draft.name} was approved a moment ago. Reject it again to overrule that.")
            await self._confirm(draft, claim)
            await _close(recorder, Review(decision="rejected", note=note))
            draft.updated(status="rejected")
        return recorder.record

    @contextlib.asynccontextmanager
    async def _turn(self, draft: Draft) -> AsyncIterator[tuple[Draft, SiteArticles, Recorder, Claim]]:
        """Waits for any other decision, and then reads the draft and its record afresh."""
        site, key = draft.manifest.site, draft.manifest.key
        # A draft outlives the loss of Prefect's database, so a record is made up from it if need be.
        made_up = RunRecord(
            key=key, site=site, job=draft.manifest.job, outcome="held", topic=draft.manifest.topic
        )
        recorder = Recorder(self.records, made_up, self.listen)
        recorder.note_draft(draft)

        async def has_run_ended() -> bool:
            return await self.claims.holder(site_claim(site)) != key

        name = decision_claim(site, key)
        async with holding(self.claims, name, "another decision on this draft", recorder.tell) as claim:
            record = await self.records.find(site, key)
            if not await poll(has_run_ended, _WIND_UP_SECONDS if record and record.is_finished else 0):
                raise UsageError(f"The run of {draft.name} is still under way. Let it end, or cancel it.")
            if record := await self.records.find(site, key):
                recorder = Recorder(self.records, record, self.listen)
            collection = SiteArticles(self.config, site)
            yield collection.drafts.of_run(key) or draft, collection, recorder, claim

    async def _confirm(self, draft: Draft, claim: Claim) -> None:
        if not await self.claims.is_held(claim):
            raise UsageError(f"Another decision on {draft.name} came first. See `editdesk review show`.")


@frozen
class ReturnedDraft:
    """A draft that a reviewer has sent back, while no other decision can be made on it."""

    draft: Draft
    contents: dict[str, bytes]
    """Its files when the revision began."""
    is_edited: bool
    _collection: SiteArticles
    _recorder: Recorder
    _confirm: Callable[[], Awaitable[None]]

    async def give_way_to(self, new: Draft) -> tuple[Draft, Draft]:
        """Returns both drafts in their new folders."""
        await self._confirm()
        old, new = self._collection.drafts.replace(self.draft, new)
        self._recorder.note_draft(old)
        await _close(self._recorder, Review(decision="revised", note=new.manifest.note))
        return old, new


async def _close(recorder: Recorder, review: Review) -> None:
    recorder.note_review(review)
    if not recorder.record.is_finished:
        # A failed run would otherwise deliver the article when it is resumed.
        recorder.end(Ending(outcome="held", reason=recorder.record.reason or ""))
    await recorder.save()


def _require_open(draft: Draft, record: RunRecord | None) -> None:
    _require_standing(draft, record)
    if "published" in (draft.manifest.status, record and record.outcome):
        command = f"editdesk revise {draft.manifest.site} SLUG"
        raise UsageError(f"{draft.name} is published already. To change an article, use `{command}`.")
    if not draft.is_open:
        raise UsageError(f'{draft.name} was approved. To undo that, set its status in draft.json to "held".')


def _require_standing(draft: Draft, record: RunRecord | None) -> None:
    """A person undoes a rejection by editing draft.json, so a record counts only if that file is older."""
    review, edited_at = record.review if record else None, (draft.folder / "draft.json").stat().st_mtime
    is_closed_elsewhere = review and review.decision != "approved" and edited_at < review.at.timestamp()
    if draft.manifest.status == "rejected" or is_closed_elsewhere:
        is_revised = draft.manifest.replaced_by or (review and review.decision == "revised")
        fate = "replaced by its revision, which `editdesk review list` shows" if is_revised else "rejected"
        raise UsageError(f'{draft.name} was {fate}. To undo that, set its status in draft.json to "held".')


async def _require_unpublished(draft: Draft, collection: SiteArticles, record: RunRecord) -> None:
    # An approval that was killed may have pushed and recorded nothing.
    with contextlib.suppress(GitError):
        await collection.fetch_once()
    if "published" in (draft.manifest.status, record.outcome) or await collection.publication(record.key):
        raise UsageError(f"{draft.name} is published already. Take it back with `git revert`.")
