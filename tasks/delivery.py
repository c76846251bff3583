"""From the last judgement to a draft, a commit, and the way the run ends."""

from collections.abc import Iterator, Sequence
from typing import Any

from editdesk.agents.marks import Ending
from editdesk.agents.outputs import Output, fetch_outputs
from editdesk.articles import delivery
from editdesk.articles.article import Article
from editdesk.articles.drafts import Draft, Manifest
from editdesk.engine.manuscripts import Commission, Judgement, Manuscript, published
from editdesk.engine.run import Run
from editdesk.errors import TurnFailed
from editdesk.policy.phases import EDIT, RESEARCH, Phase
from editdesk.policy.plan import Plan
from editdesk.redaction import redact
from editdesk.runtime.steps import step
from editdesk.tasks.phases import commission_from, in_site_form


@step("draft")
async def save_draft(run: Run, judgement: Judgement) -> Draft:
    status = "held" if judgement.findings else "drafted"
    return _save(run, judgement, status=status, findings=judgement.findings)


@step("delivery")
async def deliver(run: Run, draft: Draft, judgement: Judgement) -> Ending:
    if judgement.findings:
        return _held(judgement.findings)
    if not run.will_push or draft.manifest.status == "rejected":
        return Ending(outcome="drafted")
    if not (objections := tuple(_unverified(draft, judgement))):
        result = await delivery.deliver(run.collection, draft, run.fence.before_pushing)
        run.recorder.warn(*result.warnings)
        if result.publication:
            draft.updated(status="published")
            return published(result.publication)
        objections = tuple(result.objections)
    draft.updated(status="held", findings=objections)
    return _held(objections)


def skip(commission: Commission) -> Ending:
    reason = f"Three proposals in a row repeated an article. {commission.clashes[0]}"
    return Ending(outcome="skipped", reason=reason, findings=commission.clashes)


@step("recovery")
async def recover(run: Run, plan: Plan, ending: Ending) -> Ending:
    """For a run that is over but has lost its record, and perhaps its draft. It sends nothing."""
    if not run.conversation.sessions:
        return ending
    run.recorder.note_topic(run.conversation.topic)
    if ending.outcome == "skipped":
        return ending
    try:
        [file], articles = await _last_files(run, RESEARCH), await _last_files(run, EDIT)
        commission = await commission_from(run, RESEARCH.check({file.name: file.text}, ()), file)
    except TurnFailed as error:
        run.recorder.warn(f"The draft cannot be fetched again. {error}")
        return ending
    manuscript = Manuscript(commission, 0, dict(zip(run.settings.languages, articles, strict=True)))
    findings = (ending.reason,) if ending.outcome == "held" else ()
    draft = _save(run, await in_site_form(run, manuscript), status=ending.outcome, findings=findings)
    if ending.outcome == "published":
        draft.updated(status="published")
    return ending.model_copy(update={"findings": findings})


async def _last_files(run: Run, phase: Phase) -> list[Output]:
    conversation = run.conversation
    if not (label := conversation.last_label(phase.name)):
        raise TurnFailed(f"The session has no {phase.name} turn.")
    names = [f"{label}-{name}" for name in phase.files(run.settings.languages)]
    return await fetch_outputs(conversation.service, conversation.session_of(label).id, names, 0)


def _save(run: Run, judgement: Judgement, **verdict: Any) -> Draft:
    proposal, formed = judgement.manuscript.commission.proposal, judgement.formed
    manifest = Manifest(
        site=run.site,
        key=run.batch.key,
        title=redact(proposal.title),
        slug=proposal.slug,
        category=proposal.category,
        topic=run.conversation.topic,
        allow_similar=run.request.allow_similar,
        files={language: output.id for language, output in judgement.manuscript.files.items()},
        stamps=formed.stamps,
        **verdict,
    )
    run.recorder.warn(*formed.warnings)
    run.recorder.note_texts(formed.texts)
    draft = run.collection.drafts.save(manifest, formed.texts)
    run.recorder.note_draft(draft)
    return draft


def _unverified(draft: Draft, judgement: Judgement) -> Iterator[str]:
    """A verdict holds for the text that it was given, and not for what a person has made of it since."""
    for article in draft.articles():
        # An earlier release saved the agent's text as it was, and not in the site's form.
        texts = (judgement.formed.texts[article.language], judgement.manuscript.texts[article.language])
        verified = (Article(article.file, text, article.language, None) for text in texts)
        if not any((other.subject, other.body) == (article.subject, article.body) for other in verified):
            yield f"{article.file} has been edited since it was verified. Approve the draft to publish it."


def _held(findings: Sequence[str]) -> Ending:
    more = f" ({len(findings) - 1} more findings)" if len(findings) > 1 else ""
    return Ending(outcome="held", reason=f"{findings[0]}{more}", findings=tuple(findings))
