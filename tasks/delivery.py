"""From the last judgement to a draft, a commit, and the way the run ends."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from editdesk.agents.marks import Ending
from editdesk.delivery import push
from editdesk.delivery.destinations import Commit
from editdesk.drafts.commits import after_delivery, commit_of
from editdesk.drafts.draft import Draft, repo_of, with_contents
from editdesk.engine.run import Run
from editdesk.engine.work.fixes import FixProgress
from editdesk.engine.work.sources import note_sources
from editdesk.engine.work.subjects import note_unverified
from editdesk.engine.work.values import Brief, Judgement, Research, published, sources_of
from editdesk.front_matter import read_front_matter
from editdesk.git.changes import Change
from editdesk.redaction import redact
from editdesk.runtime.steps import step


@step("draft")
async def save_draft(run: Run, brief: Brief, judgement: Judgement) -> Draft:
    version = judgement.version
    formed = judgement.formed
    original = brief.original
    proposal = version.researched.proposal
    changes = original.changes(formed) if original else {}
    title = read_front_matter(next(iter(formed.texts.values()))).text("title") if original else ""
    run.warn(*formed.warnings, *(() if run.will_push and not judgement.findings else judgement.holds))
    note_sources(run, judgement, brief.library.blog)
    if not (version.verified and version.verified.subject_is(judgement.by_file)):
        await note_unverified(run, brief, judgement)
    return await save(
        run,
        changes or formed.texts,
        version.texts,
        job="revise" if changes else "write",
        title=redact(title or proposal.title),
        slug=proposal.slug,
        category=proposal.category,
        topic=brief.topic,
        findings=judgement.findings,
        disputed=judgement.disputed,
        files=dict.fromkeys(formed.texts, "") | {code: file.id for code, file in version.files.items()},
        repairs=sources_of(version.repairs),
        stamps=formed.stamps,
        commit=original.commit if original else None,
    )


@step("delivery")
async def deliver(run: Run, draft: Draft, judged: Judgement | FixProgress) -> Ending:
    if draft.status == "held":
        return held(draft.findings)
    if not (run.will_push and draft.is_open):
        return Ending(outcome="drafted")
    causes = [f"{file} has been edited since it was verified." for file in draft.edited_files]
    causes += [*judged.holds, *filter(None, [draft.problem])]
    commit = Commit([f"{cause} Approve the draft to publish it." for cause in causes])
    publication = None
    if not causes:
        prepare = functools.partial(commit_of, run.repository, draft)
        publication, commit = await push.deliver(run.repository, draft.key, prepare, run.fence.before_pushing)
    run.warn(*commit.warnings)
    run.drafts.folders.write(after_delivery(draft, publication, commit))
    return published(publication) if publication else held(commit.objections)


def skip(researched: Research) -> Ending:
    reason = f"Three proposals in a row repeated an article. {researched.clashes[0]}"
    return Ending(outcome="skipped", reason=reason, findings=researched.clashes)


def unchanged(run: Run, judgement: Judgement) -> Ending:
    run.warn(*judgement.formed.warnings)
    return Ending(outcome="skipped", reason="The revision changes neither text, title nor description.")


def held(findings: Sequence[str], preface: str = "") -> Ending:
    more = f" ({len(findings) - 1} more findings)" if len(findings) > 1 else ""
    return Ending(outcome="held", reason=f"{preface}{findings[0]}{more}", findings=tuple(findings))


async def save(
    run: Run, contents: Mapping[str, str | Change], written: Mapping[str, str], **fields: Any
) -> Draft:
    request = run.request
    repo = repo_of(run.settings)
    new = Draft(site=run.site, key=run.key, replaces=request.draft, note=request.note, repo=repo, **fields)
    draft = await run.drafts.save_for_run(
        with_contents(new, contents), written, is_first=run.batch.has_new_key
    )
    run.recorder.note_draft(draft)
    return draft
