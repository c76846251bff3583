"""From the last manuscript to a draft, a commit, and the way the run ends."""

from collections.abc import Sequence
from typing import Literal

from editdesk.agents.marks import Ending
from editdesk.agents.outputs import Output, fetch_outputs
from editdesk.articles.drafts import Draft, Manifest
from editdesk.errors import TurnFailed
from editdesk.history.record import ArticleRecord
from editdesk.policy.config import Phase
from editdesk.policy.plan import Plan
from editdesk.redaction import redact
from editdesk.tasks.run import Run
from editdesk.tasks.step import step
from editdesk.tasks.writing import Commission, Manuscript, commission_in, in_site_form


@step("save draft")
async def save_draft(run: Run, manuscript: Manuscript) -> Draft:
    return await _save(run, manuscript, "held" if manuscript.findings else "drafted")


async def deliver(run: Run, draft: Draft) -> Ending:
    if draft.manifest.status == "held":
        return _held(run, draft, draft.manifest.findings)
    if not run.will_push or draft.manifest.status == "rejected":
        return Ending(outcome="drafted")
    return await _publish(run, draft)


@step("deliver")
async def _publish(run: Run, draft: Draft) -> Ending:
    delivery = await run.desk.deliver(draft, run.confirm_claim)
    for warning in delivery.warnings:
        run.warn(warning)
    if delivery.publication is None:
        return _held(run, draft, delivery.objections)
    draft.updated(status="published")
    return Ending(outcome="published", commit=delivery.publication.commit, branch=delivery.publication.branch)


def skip(run: Run, commission: Commission) -> Ending:
    run.record.findings = list(commission.clashes)
    return Ending(
        outcome="skipped", reason=f"Three proposals in a row repeated an article. {commission.clashes[0]}"
    )


@step("recover")
async def recover(run: Run, plan: Plan, ending: Ending) -> Ending:
    """For a run that is over but has lost its record, and perhaps its draft. It sends nothing."""
    run.record.topic = run.request.topic
    if ending.outcome == "skipped" or not run.conversation.sessions:
        return ending
    try:
        manuscript = await _last_manuscript(run)
    except TurnFailed as error:
        run.warn(f"The draft cannot be fetched again. {error}")
        return ending
    findings = (ending.reason,) if ending.outcome == "held" else ()
    draft = await _save(run, Manuscript(manuscript.commission, 0, manuscript.files, findings), ending.outcome)
    run.record.findings = list(draft.manifest.findings)
    if ending.outcome == "published":
        draft.updated(status="published")
    return ending


async def _last_manuscript(run: Run) -> Manuscript:
    conversation = run.conversation

    async def last_files(phase: Phase, names: Sequence[str]) -> list[Output]:
        label = conversation.latest(phase, conversation.round_of(phase))
        if label is None:
            raise TurnFailed(f"The session has no {phase} turn.")
        session_id = conversation.turns[label][0].id
        return await fetch_outputs(conversation.service, session_id, [f"{label}-{name}" for name in names], 0)

    [file] = await last_files("research", ["proposal.json"])
    articles = await last_files("edit", [f"{language}.md" for language in run.settings.languages])
    files = dict(zip(run.settings.languages, articles, strict=True))
    return Manuscript(commission_in(file, run, await run.desk.blog()), 0, files)


async def _save(run: Run, manuscript: Manuscript, status: Literal["drafted", "held", "published"]) -> Draft:
    proposal = manuscript.commission.proposal
    described = proposal.model_dump(include={"title", "slug", "category"})
    files = {language: output.id for language, output in manuscript.files.items()}
    formed = await in_site_form(run, manuscript)
    for warning in formed.warnings:
        run.warn(warning)
    manifest = Manifest(
        site=run.site,
        key=run.key,
        status=status,
        topic=run.request.topic,
        findings=manuscript.findings,
        allow_similar=run.request.allow_similar,
        files=files,
        stamps=formed.stamps,
        **described | {"title": redact(proposal.title)},
    )
    run.texts = formed.texts
    draft = run.desk.drafts.save(manifest, run.texts)
    run.record.article = ArticleRecord(**described, files=files)
    run.record.outputs = [str(path) for path in draft.paths.values()]
    return draft


def _held(run: Run, draft: Draft, findings: Sequence[str]) -> Ending:
    draft.updated(status="held", findings=tuple(findings))
    run.record.findings = list(findings)
    more = f" ({len(findings) - 1} more findings)" if len(findings) > 1 else ""
    return Ending(outcome="held", reason=f"{findings[0]}{more}" if findings else "")
