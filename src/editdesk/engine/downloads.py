"""Makes a draft again from its record and its session's files, on a machine that does not have it."""

from collections.abc import Mapping

from editdesk.agents.outputs import download
from editdesk.agents.service import Service
from editdesk.articles.changes import Change, named
from editdesk.articles.drafts import Draft, Manifest
from editdesk.articles.form import Stamps
from editdesk.articles.layout import Place
from editdesk.articles.originals import drafted_original, published_original
from editdesk.articles.passages import answered, spliced
from editdesk.articles.site_articles import SiteArticles
from editdesk.engine.manuscripts import texts_of, with_answers
from editdesk.engine.ports import Records
from editdesk.errors import UsageError
from editdesk.history.record import RunRecord
from editdesk.policy.handback import read_repairs


async def download_draft(service: Service, records: Records, collection: SiteArticles, key: str) -> Draft:
    if draft := collection.drafts.of_run(key):
        return draft
    record = await records.find(collection.name, key)
    fix = "Decide on the machine that has the draft."
    if not (record and (article := record.article)):
        raise UsageError(f"{collection.name}/{key} is neither here nor in the run records. {fix}")
    if article.has_edits:
        raise UsageError(f"{collection.name}/{key} builds on a reviewer's edits, which are not here. {fix}")
    await collection.fetch_once()
    replaces = str(record.request.get("draft", "")) or None
    earlier = await download_draft(service, records, collection, replaces) if replaces else None
    answers = [await _answers(service, file, ids) for file, ids in article.repairs.items()]
    contents: Mapping[str, str | Change]
    stamps: Stamps | None = None
    if article.files:
        original = await drafted_original(collection, earlier) if earlier else None
        if article.commit and not original:
            original = await published_original(collection, str(record.request["slug"]), article.commit)
        files = {
            language: await download(service, file, language) for language, file in article.files.items()
        }
        texts, place = texts_of(files, original), Place(article.slug, category=article.category)
        for one in answers:
            texts = with_answers(texts, one)[0]
        moment = record.started_at
        formed = original.formed(texts, moment) if original else await collection.formed(texts, place, moment)
        contents, stamps = (original and original.changes(formed)) or formed.texts, formed.stamps
    else:
        contents = await _fixed(
            collection, record, earlier, {k: v for one in answers for k, v in one.items()}
        )
    is_closed = record.review and record.review.decision != "approved"
    manifest = Manifest(
        site=record.site,
        key=key,
        job="fix" if not article.files else "revise" if article.commit else "write",
        status="rejected" if is_closed else "published" if record.outcome == "published" else "held",
        topic=earlier.manifest.topic if earlier else record.topic,
        findings=tuple(record.findings),
        stamps=stamps,
        allow_similar=bool(record.request.get("allow_similar")),
        replaces=replaces,
        **article.model_dump(include={"title", "slug", "category", "files", "repairs", "commit"}),
    )
    return collection.drafts.save(manifest, contents)


async def _answers(service: Service, file: str, ids: list[str]) -> dict[str, str]:
    answers = read_repairs((await download(service, file, "passages.json")).text, None)[0]
    return {name: answers[name] for name in ids}


async def _fixed(
    collection: SiteArticles, record: RunRecord, earlier: Draft | None, answers: Mapping[str, str]
) -> dict[str, Change]:
    """A passage that the owner has changed since has another id, and so stays as they left it."""
    paths = {passage.file for passage in record.passages}
    unchanged = [
        Change(a.file, a.text, a.text) for a in (await collection.blog()).articles if a.file in paths
    ]
    changes = [
        Change(
            change.path, change.before, spliced(change.after, answered(change.path, change.after, answers))
        )
        for change in (earlier.changes().values() if earlier else unchanged)
    ]
    if not (contents := named(change for change in changes if change.before != change.after)):
        raise UsageError(f"The blog no longer has the passages that {record.site}/{record.key} mended.")
    return contents
