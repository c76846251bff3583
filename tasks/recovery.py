"""For a run that is over but has lost its record, and perhaps its draft. Nothing is sent."""

from attrs import evolve

from editdesk.agents.marks import Ending, Mark
from editdesk.agents.outputs import Output, fetch_outputs
from editdesk.engine.run import Run
from editdesk.engine.work.sources import errors_again
from editdesk.engine.work.values import ArticleVersion, texts_of
from editdesk.errors import TurnFailed
from editdesk.gate.rules import unseen_source
from editdesk.policy.handback import read_repairs
from editdesk.policy.phases import EDIT, REPAIR, RESEARCH, Phase
from editdesk.policy.plan import Plan
from editdesk.runtime.steps import step
from editdesk.tasks.delivery import save_article
from editdesk.tasks.gate import in_site_form, passages_of
from editdesk.tasks.phases import research_from


@step("recovery")
async def recover(run: Run, plan: Plan, ending: Ending) -> Ending:
    if not run.conversation.sessions:
        return ending
    run.recorder.note_topic(run.conversation.topic)
    if ending.outcome == "skipped":
        return ending
    try:
        version = await _last_version(run, plan)
    except TurnFailed as error:
        run.recorder.warn(f"The draft cannot be fetched again. {error}")
        return ending
    judgement = await in_site_form(run, version)
    findings: tuple[str, ...] = ()
    if ending.outcome == "held":
        # The session keeps only the first finding, and an undisputed link would count as the owner's.
        found = await errors_again(run, plan, judgement)
        findings = (ending.reason, *(str(one) for one in found if one.rule == unseen_source.RULE.name))
    judgement = evolve(judgement, findings=findings)
    draft = await save_article(run, judgement, None, status=ending.outcome)
    if ending.outcome == "published":
        draft.updated(status="published")
    return ending.model_copy(update={"findings": findings})


def recover_change(run: Run) -> Ending | None:
    """None unless the run is over. If its draft is lost too, the job's own steps read it back instead."""
    ending = run.earlier_ending
    if not (
        ending and ((draft := run.repository.drafts.of_run(run.batch.key)) or ending.outcome == "published")
    ):
        return None
    if draft:
        run.recorder.note_draft(draft.updated(status="published") if ending.outcome == "published" else draft)
    return ending.model_copy(update={"findings": draft.manifest.findings if draft else ()})


async def _last_version(run: Run, plan: Plan) -> ArticleVersion:
    """The last files that were written whole, and the last answer of each round since then."""
    proposed, edited = run.conversation.marks_of(RESEARCH.name), run.conversation.marks_of(EDIT.name)
    whole = next((mark for mark in edited if mark.passages is None), None)
    if not (proposed and whole):
        raise TurnFailed("The session has no article.")
    [file] = await _files(run, proposed[0], RESEARCH)
    researched = await research_from(run, RESEARCH.check({file.name: file.text}, ()), file)
    files = dict(zip(run.settings.languages, await _files(run, whole, EDIT), strict=True))
    version = ArticleVersion(researched, 0, files, texts_of(files, None))
    names = {f"{language}.md": language for language in files}
    for mark in {mark.round: mark for mark in reversed(edited[: edited.index(whole)])}.values():
        [file] = await _files(run, mark, REPAIR)
        judgement = await in_site_form(run, version)
        wrong, blog = await errors_again(run, plan, judgement), await run.repository.blog()
        asked = passages_of(wrong, judgement, names, blog)
        unjudged = [passage for passage in asked if not run.conversation.has_moved_on(mark.label, passage.id)]
        version = version.repaired(file, read_repairs(file.text, mark.passages)[0], unjudged)
    return version


async def _files(run: Run, mark: Mark, phase: Phase) -> list[Output]:
    conversation = run.conversation
    names = [f"{mark.label}-{name}" for name in phase.files(run.settings.languages)]
    return await fetch_outputs(conversation.service, conversation.session_of(mark.label).id, names, 0)
