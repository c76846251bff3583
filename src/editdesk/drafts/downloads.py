"""Makes a draft again on a machine that does not have it: from its copy, or from its session's files."""

from collections.abc import Mapping

from attrs import evolve

from editdesk.agents.outputs import download
from editdesk.agents.service import Service, connect
from editdesk.blog.form.new_article import Stamps
from editdesk.blog.layout import Place
from editdesk.delivery.repository import Repository
from editdesk.drafts.copies import text_id
from editdesk.drafts.decided import is_decided
from editdesk.drafts.folder import Draft, Manifest
from editdesk.drafts.originals import drafted_original, published_original
from editdesk.drafts.waiting_room import WaitingRoom
from editdesk.engine.ports import Records
from editdesk.engine.work.values import in_form, texts_of, with_answers
from editdesk.errors import UsageError
from editdesk.gate.own_fixes import own_fixes
from editdesk.gate.passages import answered, spliced
from editdesk.gate.repairs import rules_to_fix
from editdesk.gate.rules.unseen_source import disputed
from editdesk.git.changes import Change, named
from editdesk.history.record import RunRecord
from editdesk.policy.handback import read_repairs
from editdesk.policy.request import Request


async def fetch_draft(room: WaitingRoom, name: str, *, only_waiting: bool = False) -> Draft | None:
    """None unless `name` fits exactly one draft."""
    matches = await _waiting(room, name) or ([] if only_waiting else await _recorded(room, name))
    if len(matches) != 1:
        return None
    [(site, key)] = matches
    repository = Repository(room.config, site)
    record, copy = await room.records.find(site, key), await room.board.copy_of(site, key)
    copy = None if record and is_decided(record) else copy
    if draft := repository.drafts.of_run(key) or (copy.written_to(repository.drafts, None) if copy else None):
        return draft
    async with connect(room.config, needs_key=bool(record and record.session_id)) as service:
        draft = await _download_draft(service, room.records, repository, key)
    # The copy has the text that was shown, and the session has what was masked in it.
    if copy and (whole := copy.written_to(repository.drafts, draft)):
        return whole
    if copy:
        copy.set_beside(draft)
    return draft.updated(shared=text_id(draft))


async def _waiting(room: WaitingRoom, name: str) -> list[tuple[str, str]]:
    site, _, rest = name.partition("/")
    return [
        copy.manifest.run
        for copy in await room.board.copies()
        if copy.manifest.site in room.config.sites and (not rest or copy.manifest.site == site)
        if (rest or name).lower() in (copy.manifest.key.lower(), copy.name.partition("/")[2].lower())
    ]


async def _recorded(room: WaitingRoom, name: str) -> list[tuple[str, str]]:
    site, _, rest = name.partition("/")
    named = [
        record
        for record in await (room.records.latest(site, 200) if rest else room.records.with_key(name))
        if record.outputs and record.article
        if (rest or name).lower() in (record.key.lower(), record.article.slug.lower())
    ]
    return [(record.site, record.key) for record in [r for r in named if r.awaits_review] or named]


async def _download_draft(service: Service, records: Records, repository: Repository, key: str) -> Draft:
    if draft := repository.drafts.of_run(key):
        return draft
    record = await records.find(repository.name, key)
    fix = "Decide on the machine that has the draft."
    if not (record and (article := record.article)):
        raise UsageError(f"{repository.name}/{key} is neither here nor in the run records. {fix}")
    if article.has_edits:
        raise UsageError(f"{repository.name}/{key} builds on a reviewer's edits, which are not here. {fix}")
    await repository.fetch_once()
    replaces = str(record.request.get("draft", "")) or None
    earlier = await _download_draft(service, records, repository, replaces) if replaces else None
    answers = [await _answers(service, file, ids) for file, ids in article.repairs.items()]
    contents: Mapping[str, str | Change]
    stamps: Stamps | None = None
    if article.files:
        original = await drafted_original(repository, earlier) if earlier else None
        if article.commit and not original:
            original = await published_original(repository, str(record.request["slug"]), article.commit)
        files = {code: await download(service, file, code) for code, file in article.files.items() if file}
        texts = original.texts if original and not files else texts_of(files, original)
        for one in answers:
            texts = with_answers(texts, one)
        place = Place(article.slug, category=article.category)
        _, formed = in_form(texts, await repository.blog(), original, place, record.started_at)
        contents, stamps = (original and original.changes(formed)) or formed.texts, formed.stamps
    else:
        contents = await _fixed(
            repository, record, earlier, {k: v for one in answers for k, v in one.items()}
        )
    status = {"revised": "rejected"}.get(record.standing, record.standing) if is_decided(record) else "held"
    manifest = Manifest(
        site=record.site,
        key=key,
        job="fix" if not article.files else "revise" if article.commit else "write",
        status=status,
        topic=earlier.manifest.topic if earlier else record.topic,
        findings=tuple(record.findings),
        disputed=tuple(sorted(disputed(record.warnings))),
        stamps=stamps,
        allow_similar=bool(record.request.get("allow_similar")),
        replaces=replaces,
        **article.model_dump(include={"title", "slug", "category", "files", "repairs", "commit"}),
    )
    return repository.drafts.save(manifest, contents)


async def _answers(service: Service, file: str, ids: list[str]) -> dict[str, str]:
    answers = read_repairs((await download(service, file, "passages.json")).text, None)[0]
    return {name: answers[name] for name in ids}


async def _fixed(
    repository: Repository, record: RunRecord, earlier: Draft | None, answers: Mapping[str, str]
) -> dict[str, Change]:
    """A passage that the owner has changed since has another id, and so stays as they left it."""
    changes = [
        evolve(change, after=spliced(change.after, answered(change.path, change.after, answers)))
        for change in (earlier.changes().values() if earlier else ())
    ]
    blog, paths = await repository.blog(), {passage.file for passage in record.passages if not earlier}
    rules = rules_to_fix(blog, Request.of(**record.request).rules)
    by_code = {passage.id for passage in record.passages if passage.by_code}
    for article in (article for article in blog.articles if article.file in paths):
        fixes = {p: text for p, text in own_fixes(article, blog, rules).items() if p.id in by_code}
        repairs = answered(article.file, article.text, answers)
        changes.append(Change(article.file, article.text, spliced(article.text, fixes | repairs)))
    if not (contents := named(change for change in changes if change.before != change.after)):
        raise UsageError(f"The blog no longer has the passages that {record.site}/{record.key} fixed.")
    return contents
