"""A person's decision on a draft or a held article. No process waits for it."""

import asyncio

from editdesk.agents.outputs import download
from editdesk.agents.service import connect
from editdesk.articles.desk import Desk, as_delivered
from editdesk.articles.drafts import Draft, Manifest, find_draft
from editdesk.articles.gate import errors
from editdesk.articles.layout import Place
from editdesk.errors import UsageError
from editdesk.history.record import ArticleRecord, Review, RunRecord
from editdesk.history.store import RecordStore
from editdesk.policy.config import Config
from editdesk.tasks.run import observer
from editdesk.tasks.step import step


@step("find draft", "find draft")
async def draft_named(config: Config, store: RecordStore, name: str) -> Draft:
    """A draft that another worker saved is fetched again from its session."""
    try:
        return find_draft(config, name)
    except UsageError:
        site, _, rest = name.partition("/")
        records = await store.latest(site, 200) if rest else await store.with_key(name)
        wanted = (rest or name).lower()
        matches = [
            (record, article)
            for record in records
            if (article := record.article)
            and article.files
            and wanted in (record.key.lower(), article.slug.lower())
        ]
        if len(matches) != 1:
            raise
    return await _fetch_again(config, *matches[0])


@step("approve", "approve")
async def approve(config: Config, store: RecordStore, draft: Draft) -> RunRecord:
    """The gate judges the files as they are now. What it finds keeps the article held."""
    record = await _record_of(store, draft)
    if draft.manifest.status == "rejected":
        raise UsageError(f'{draft.name} was rejected. To undo that, set its status in draft.json to "held".')
    desk, publication = Desk(config, record.site), None
    if desk.clone:
        delivery = await desk.deliver(draft)
        publication, objections = delivery.publication, list(delivery.objections)
        for warning in (warning for warning in delivery.warnings if warning not in record.warnings):
            record.warnings.append(warning)
            observer.get()(record, warning)
    else:
        library = await desk.library(record.key)
        articles, _ = await asyncio.to_thread(as_delivered, draft, library.blog)
        findings = await desk.gate(articles, library)
        objections = [str(finding) for finding in errors(findings)]
    record.findings, record.reason = objections, next(iter(objections), None)
    record.outputs = [str(path) for path in draft.paths.values()]
    if objections:
        record.outcome = "held"
        draft.updated(status="held", findings=tuple(objections))
    else:
        record.outcome = "published" if publication else "drafted"
        record.review = record.review if draft.manifest.status == "published" else Review(decision="approved")
        if publication:
            record.commit, record.branch = publication.commit, publication.branch
        draft.updated(status="published" if publication else "approved", findings=())
    await store.save(record)
    return record


async def reject(store: RecordStore, draft: Draft, note: str | None) -> RunRecord:
    """The files stay where they are."""
    if draft.manifest.status == "published":
        raise UsageError(f"{draft.name} is published already. Take it back with `git revert`.")
    record = await _record_of(store, draft)
    record.review = Review(decision="rejected", note=note)
    # A failed run would otherwise deliver the article when it is resumed.
    record.outcome = record.outcome if record.is_finished else "held"
    draft.updated(status="rejected")
    await store.save(record)
    return record


async def _record_of(store: RecordStore, draft: Draft) -> RunRecord:
    """A draft outlives the loss of Prefect's database, so a record is made up from it if need be."""
    manifest = draft.manifest
    article = ArticleRecord(**manifest.model_dump(include={"title", "slug", "category", "files"}))
    record = await store.find(manifest.site, manifest.key)
    return record or RunRecord(
        key=manifest.key, site=manifest.site, outcome="held", topic=manifest.topic, article=article
    )


async def _fetch_again(config: Config, record: RunRecord, article: ArticleRecord) -> Draft:
    async with connect(config) as service:
        texts = {
            language: (await download(service, file, language)).text
            for language, file in article.files.items()
        }
    desk = Desk(config, record.site)
    if desk.clone:
        await desk.clone.fetch()
    formed = await desk.formed(texts, Place(article.slug, category=article.category), record.started_at)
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
    return desk.drafts.save(manifest, formed.texts)
