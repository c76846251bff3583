"""A person's decision on a draft. Decisions take turns, and a later one is told of the earlier."""

import contextlib
from collections.abc import AsyncIterator

from attrs import frozen

from editdesk.agents.marks import Ending
from editdesk.agents.outputs import download
from editdesk.agents.service import connect
from editdesk.articles.delivery import deliver
from editdesk.articles.drafts import Draft, Manifest, find_draft
from editdesk.articles.layout import Place
from editdesk.articles.site_articles import SiteArticles
from editdesk.engine.claims import decision_claim, holding, site_claim
from editdesk.engine.manuscripts import published
from editdesk.engine.ports import Claim, Claims, Records
from editdesk.engine.recorder import Listener, Recorder
from editdesk.errors import GitError, UsageError
from editdesk.events import Ended
from editdesk.history.record import ArticleRecord, Review, RunRecord
from editdesk.policy.config import Config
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
                (record, article)
                for record in records
                if (article := record.article) and article.files
                if (rest or name).lower() in (record.key.lower(), article.slug.lower())
            ]
            if len(matches) != 1:
                raise
        return await self._fetch_again(*matches[0])

    async def approve(self, draft: Draft) -> RunRecord:
        """The gate judges the files as they are now. What it finds keeps the article held."""
        async with self._turn(draft) as (draft, collection, recorder, claim):
            if draft.manifest.status == "rejected" or _is_rejected_elsewhere(draft, recorder.record.review):
                undo = 'To undo that, set its status in draft.json to "held".'
                raise UsageError(f"{draft.name} was rejected. {undo}")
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
            # An approval that was killed may have pushed and recorded nothing.
            with contextlib.suppress(GitError):
                await collection.fetch_once()
            is_noted = "published" in (draft.manifest.status, record.outcome)
            if is_noted or await collection.publication(record.key):
                raise UsageError(f"{draft.name} is published already. Take it back with `git revert`.")
            if claim.contested and draft.manifest.status == "approved":
                raise UsageError(f"{draft.name} was approved a moment ago. Reject it again to overrule that.")
            await self._confirm(draft, claim)
            recorder.note_review(Review(decision="rejected", note=note))
            if not record.is_finished:
                # A failed run would otherwise deliver the article when it is resumed.
                recorder.end(Ending(outcome="held", reason=record.reason or ""))
            await recorder.save()
            draft.updated(status="rejected")
        return recorder.record

    @contextlib.asynccontextmanager
    async def _turn(self, draft: Draft) -> AsyncIterator[tuple[Draft, SiteArticles, Recorder, Claim]]:
        """Waits for any other decision, and then reads the draft and its record afresh."""
        site, key = draft.manifest.site, draft.manifest.key
        # A draft outlives the loss of Prefect's database, so a record is made up from it if need be.
        made_up = RunRecord(key=key, site=site, outcome="held", topic=draft.manifest.topic)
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

    async def _fetch_again(self, record: RunRecord, article: ArticleRecord) -> Draft:
        async with connect(self.config) as service:
            files = article.files.items()
            texts = {language: (await download(service, file, language)).text for language, file in files}
        collection = SiteArticles(self.config, record.site)
        await collection.fetch_once()
        place = Place(article.slug, category=article.category)
        formed = await collection.formed(texts, place, record.started_at)
        was_rejected = record.review and record.review.decision == "rejected"
        manifest = Manifest(
            site=record.site,
            key=record.key,
            status="rejected" if was_rejected else "published" if record.outcome == "published" else "held",
            topic=record.topic,
            findings=tuple(record.findings),
            stamps=formed.stamps,
            allow_similar=bool(record.request.get("allow_similar")),
            **article.model_dump(include={"title", "slug", "category", "files"}),
        )
        return collection.drafts.save(manifest, formed.texts)


def _is_rejected_elsewhere(draft: Draft, review: Review | None) -> bool:
    """A person undoes a rejection by editing draft.json, so only a file older than the rejection counts."""
    edited_at = (draft.folder / "draft.json").stat().st_mtime
    return review is not None and review.decision == "rejected" and edited_at < review.at.timestamp()
