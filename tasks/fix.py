"""The steps of a fix."""

import asyncio
from dataclasses import replace

from editdesk.agents.marks import Ending
from editdesk.drafts.folder import Draft
from editdesk.drafts.originals import published_file
from editdesk.engine.run import Run
from editdesk.engine.work.assignments import assign_repair
from editdesk.engine.work.fixes import MOST_RUNS, USUAL_LIMIT, Answer, Mending, choose, failures_in
from editdesk.engine.work.values import Brief, OpenSession, sources_of
from editdesk.errors import OverBudget, PhaseFailed, Refused, UsageError
from editdesk.events import Mended
from editdesk.files import digest
from editdesk.gate.own_fixes import with_fixes
from editdesk.gate.passages import LONGEST, Passage, Passages
from editdesk.gate.repairs import find_faults, rules_to_fix
from editdesk.git.changes import named
from editdesk.policy.handback import read_repairs
from editdesk.policy.phases import EDIT
from editdesk.runtime.steps import phase_step, step
from editdesk.tasks.delivery import held, save

_GIVEN_UP = f"{MOST_RUNS} runs could not mend it, or had their repair rejected."


@step("passages")
async def find_passages(run: Run, brief: Brief) -> Mending:
    if not run.settings.repo:
        raise Refused([f"{run.site} has no published articles to fix. Set its `repo`."])
    library = brief.library
    rules = rules_to_fix(library.blog, run.request.rules)
    for name in (name for name in run.request.rules if name not in rules):
        run.recorder.warn(f"{name} gives no errors that fix could mend on this site.")
    faults = await asyncio.to_thread(find_faults, library, rules)
    asked = {name for mark in run.conversation.marks_of(EDIT.name) for name in mark.passages or ()}
    free = await _not_waiting(run, {*faults.by_code, *faults.for_agent}, asked)
    outlines = run.batch.ports.records.outlines(site=run.site)
    failures = failures_in([record async for record in outlines if record.key != run.batch.key])
    refused = {passage for passage in free if failures[passage.id] >= MOST_RUNS and passage.id not in asked}
    # A passage that the agent has been asked for was shown with its fixes, so those come first.
    fixable = sorted(
        (p for p in faults.by_code if p in free and p not in refused), key=lambda p: p.id not in asked
    )
    fixes = {passage: faults.by_code[passage] for passage in fixable[: run.request.limit]}
    open_ones = [passage for passage in faults.for_agent if passage in free and passage not in refused]
    limit = run.request.limit - len(fixes) if run.request.limit else USUAL_LIMIT
    chosen, left = choose(open_ones, limit, asked, failures), list[str]()
    if chosen and run.batch.lack:
        if not fixes:
            raise run.batch.lack
        run.recorder.warn(
            f"{_counted(len(open_ones), 'passage')} can be mended only by the agent. {run.batch.lack}"
        )
        chosen, left = [], [f"{p.file}:{p.first} {p.findings[0]}" for p in open_ones]
    if later := len(free - {*refused, *fixes, *open_ones}) + len(open_ones) - len(chosen) - len(left):
        run.recorder.warn(f"{_counted(later, 'more passage')} with errors will be left for the next fix.")
    for passage in (p for p in dict.fromkeys([*faults.for_agent, *faults.by_code]) if p in refused):
        left.append(" ".join([f"{passage.file}:{passage.first}", *passage.findings[:1], _GIVEN_UP]))
    left += [f"{finding} No repair of a passage can mend that." for finding in faults.beyond_repair]
    by_file: dict[str, dict[Passage, str]] = {passage.file: {} for passage in (*fixes, *chosen)}
    for passage, text in fixes.items():
        by_file[passage.file][passage] = text
    published = {a.file: a for a in library.blog.articles if a.published and a.file in by_file}
    articles = {file: with_fixes(article, by_file[file]) for file, article in published.items()}
    texts = {file: article.text for file, article in published.items()}
    run.recorder.note_passages((), (), fixes)
    return Mending(library, articles, tuple(chosen), rules, tuple(left), texts, fixes)


@step("passages")
async def find_repairs(run: Run, brief: Brief, draft: Draft) -> Mending:
    """The passages that the draft of a fix changes, for a reviewer who sends it back."""
    changes, findings = draft.changes().values(), (f"The blog's owner asks: {brief.note}",)
    passages = []
    for change in changes:
        before = {passage.text for passage in Passages(change.path, change.before)}
        changed = (p for p in Passages(change.path, change.after) if p.text not in before)
        passages += [
            replace(passage, findings=findings) for passage in changed if len(passage.text) <= LONGEST
        ]
    articles = {c.path: published_file(run.collection, c.path, c.after) for c in changes}
    return Mending(brief.library, articles, tuple(passages), published={c.path: c.before for c in changes})


@phase_step(EDIT, "repair")
async def repair_passages(run: Run, session: OpenSession, mending: Mending) -> Answer:
    round, passages = mending.round + 1, mending.next_turn(run.settings.revisions + 1)
    asked = [passage.id for passage in passages]
    if mark := run.conversation.mark_for(EDIT.name, round, ()):
        # The turn is paid for. A passage that the owner has changed since then is no longer found.
        asked, known = list(mark.passages or ()), {p.id: p for p in (*mending.passages, *passages)}
        passages = [known[name] for name in asked if name in known]
    if not passages:
        return Answer(())
    run.recorder.note_passages([*mending.tried, *passages], mending.mended, mending.by_code)
    try:
        [file] = (await run.retries.result(assign_repair(session, round, passages))).files
    except (OverBudget, PhaseFailed) as error:
        last = run.conversation.session.transcript.last
        is_refusal = last is not None and last.stop == "refusal" and not last.trespasses
        if not ((mending.mended or mending.by_code) and (is_refusal or isinstance(error, OverBudget))):
            raise
        # What is accepted is paid for, so it is delivered, and the next fix goes on from there.
        cause = "The model refused." if is_refusal else "The run has reached its budget."
        run.recorder.warn(f"{cause} The passages that are not yet mended are left for the next fix.")
        return Answer(tuple(passages) if is_refusal else (), problem=cause, is_last=True)
    return Answer(tuple(passages), file, *read_repairs(file.text, asked))


@step("gate")
async def accept_repairs(run: Run, mending: Mending, answer: Answer) -> Mending:
    mending = await asyncio.to_thread(mending.after, answer)
    run.recorder.note_passages(mending.tried, mending.mended, mending.by_code)
    run.conversation.tell(Mended(len(mending.mended), len(mending.passages)))
    return mending


@step("draft")
async def save_fix(run: Run, mending: Mending, earlier: Draft | None = None) -> Draft:
    changes = mending.changes
    mended = {*mending.mended, *mending.by_code}
    title = f"Mend {_counted(len(mended), 'passage')} in {_counted(len(changes), 'file')}"
    return save(
        run,
        named(changes),
        job="fix",
        status="drafted",
        title=earlier.manifest.title if earlier else title,
        slug=earlier.manifest.slug if earlier else f"fix-{digest(run.batch.key)[:8]}",
        category="",
        files={},
        repairs=sources_of(mending.repairs),
    )


def has_more_to_ask(run: Run, mending: Mending) -> bool:
    is_paid_for = run.conversation.round_of(EDIT.name) > mending.round
    return not mending.is_cut_short and (is_paid_for or bool(mending.next_turn(run.settings.revisions + 1)))


def nothing_mended(mending: Mending) -> Ending:
    if mending.passages:
        return held(mending.findings or ("The answers changed nothing.",), "No passage could be mended. ")
    return Ending(outcome="skipped", reason="There is no passage to mend.", findings=mending.findings)


def with_leftovers(ending: Ending, mending: Mending) -> Ending:
    return ending.model_copy(update={"findings": (*ending.findings, *mending.findings)})


async def _not_waiting(run: Run, passages: set[Passage], asked: set[str]) -> set[Passage]:
    """Leaves out what a waiting draft or branch has changed, since that is paid for."""
    changes = await run.collection.clone.waiting_changes() if run.collection.clone else []
    keys_here = {label.key for label in run.collection.drafts.labels()}
    for draft in run.collection.drafts.open():
        try:
            changes += draft.changes().values() if draft.manifest.key != run.batch.key else ()
        except UsageError as error:
            run.recorder.warn(f"The draft {draft.name} is damaged, and does not count as waiting. {error}")
    for copy in await run.batch.ports.board.copies():
        if copy.manifest.site == run.site and copy.manifest.key not in (run.batch.key, *keys_here):
            changes += copy.changes
    taken: set[str] = set()
    for change in changes:
        lines, before = change.lines_in_the_way, Passages(change.path, change.before)
        taken |= {passage.id for line in lines if (passage := before.at(line))}
        taken |= {before.front.id for line in lines if line <= before.front.last}
    free = {passage for passage in passages if passage.id in asked or passage.id not in taken}
    if count := len(passages) - len(free):
        left_out = _counted(count, "passage")
        run.recorder.warn(f"This fix leaves out {left_out} that a waiting draft or branch touches.")
    return free


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
