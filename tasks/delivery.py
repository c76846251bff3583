"""From the last judgement to a draft, a commit, and the way the run ends."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from editdesk.agents.marks import Ending
from editdesk.blog.article import Article
from editdesk.delivery import push as delivery
from editdesk.drafts.folder import Draft, Manifest
from editdesk.drafts.originals import Original
from editdesk.engine.run import Run
from editdesk.engine.work.sources import note_sources
from editdesk.engine.work.values import Judgement, Research, published, sources_of
from editdesk.front_matter import read_front_matter
from editdesk.git.changes import Change, diff
from editdesk.history.summary import DIFF
from editdesk.redaction import redact
from editdesk.runtime.steps import step


@step("draft")
async def save_draft(run: Run, judgement: Judgement, original: Original | None = None) -> Draft:
    return await save_article(run, judgement, original, status="held" if judgement.findings else "drafted")


@step("delivery")
async def deliver(run: Run, draft: Draft, judgement: Judgement | None = None) -> Ending:
    """A fix has no judgement, since each of its repairs was accepted by itself."""
    if judgement and judgement.findings:
        return held(judgement.findings)
    holds = judgement.holds if judgement else ()
    if not run.will_push or draft.manifest.status == "rejected":
        return Ending(outcome="drafted")
    edited = (
        _edited_articles(draft, judgement)
        if judgement and not draft.manifest.targets
        else draft.edited_files()
    )
    fix = "Approve the draft to publish it."
    causes = [*holds, *(f"{file} has been edited since it was verified." for file in edited)]
    if not (objections := tuple(f"{cause} {fix}" for cause in causes)):
        result = await delivery.deliver(run.repository, draft, run.fence.before_pushing)
        run.recorder.warn(*result.warnings)
        if result.publication:
            draft.updated(status="published")
            return published(result.publication)
        objections = tuple(result.objections)
    draft.updated(status="held", findings=objections)
    return held(objections)


def skip(researched: Research) -> Ending:
    reason = f"Three proposals in a row repeated an article. {researched.clashes[0]}"
    return Ending(outcome="skipped", reason=reason, findings=researched.clashes)


def unchanged(run: Run, judgement: Judgement) -> Ending:
    run.recorder.warn(*judgement.formed.warnings)
    return Ending(outcome="skipped", reason="The revision changes neither text, title nor description.")


def held(findings: Sequence[str], preface: str = "") -> Ending:
    more = f" ({len(findings) - 1} more findings)" if len(findings) > 1 else ""
    return Ending(outcome="held", reason=f"{preface}{findings[0]}{more}", findings=tuple(findings))


async def save_article(run: Run, judgement: Judgement, original: Original | None, **fields: Any) -> Draft:
    version, formed = judgement.version, judgement.formed
    proposal, changes = version.researched.proposal, original.changes(formed) if original else {}
    title = read_front_matter(next(iter(formed.texts.values()))).text("title") if original else ""
    described = {
        "job": "revise" if changes else "write",
        "title": redact(title or proposal.title),
        "slug": proposal.slug,
        "category": proposal.category,
        "topic": run.conversation.topic,
        "allow_similar": run.request.allow_similar,
        "findings": judgement.findings,
        "disputed": judgement.disputed,
        "files": dict.fromkeys(formed.texts, "") | {code: file.id for code, file in version.files.items()},
        "repairs": sources_of(version.repairs),
        "stamps": formed.stamps,
        "commit": original.commit if original else None,
    }
    run.recorder.warn(
        *formed.warnings, *(() if run.will_push and not judgement.findings else judgement.holds)
    )
    note_sources(run, judgement, await run.repository.blog())
    return save(run, changes or formed.texts, **described | fields)


def save(run: Run, contents: Mapping[str, str | Change], **fields: Any) -> Draft:
    request, texts = run.request, {name: text for name, text in contents.items() if isinstance(text, str)}
    manifest = Manifest(site=run.site, key=run.batch.key, replaces=request.draft, note=request.note, **fields)
    run.recorder.note_texts(texts or {DIFF: diff(c for c in contents.values() if isinstance(c, Change))})
    draft = run.repository.drafts.save(manifest, contents)
    run.recorder.note_draft(draft)
    return draft


def _edited_articles(draft: Draft, judgement: Judgement) -> Iterator[str]:
    """A verdict holds for the text that it was given, and not for what a person has made of it since."""
    for article in draft.articles():
        # An earlier release saved the agent's text as it was, and not in the site's form.
        texts = (judgement.formed.texts[article.language], judgement.version.texts[article.language])
        verified = (Article(article.file, text, article.language, None) for text in texts)
        if not any((other.subject, other.body) == (article.subject, article.body) for other in verified):
            yield article.file
