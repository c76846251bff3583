"""The steps of a fix."""

import asyncio
from collections.abc import Set

from attrs import evolve

from editdesk.agents.marks import Ending
from editdesk.drafts.draft import Draft
from editdesk.drafts.originals import published_file
from editdesk.engine.run import Run
from editdesk.engine.work.assignments import assign_repair
from editdesk.engine.work.fixes import MOST_RUNS, USUAL_LIMIT, Answer, FixProgress, choose, failures_in
from editdesk.engine.work.values import Brief, OpenSession, sources_of
from editdesk.errors import ModelRefused, OverBudget, Refused
from editdesk.events import Repaired
from editdesk.files import digest
from editdesk.gate.own_fixes import with_fixes
from editdesk.gate.passages import LONGEST, Passage, Passages
from editdesk.gate.repairs import faulty_passages, rules_to_fix
from editdesk.git.changes import named
from editdesk.policy.handback import read_repairs
from editdesk.policy.phases import EDIT
from editdesk.runtime.steps import phase_step, step
from editdesk.tasks.delivery import held, save

_GIVEN_UP = f"{MOST_RUNS} runs could not fix it, or had their repair rejected."


@step("passages")
async def find_passages(run: Run, brief: Brief) -> FixProgress:
    if not run.settings.repo:
        raise Refused([f"{run.site} has no published articles to fix. Set its `repo`."])
    library = brief.library
    rules = rules_to_fix(library.blog, run.request.rules)
    for name in run.request.rules:
        if name not in rules:
            run.warn(f"{name} gives no errors that `fix` takes on on this site.")
    faulty = await asyncio.to_thread(faulty_passages, library, rules)
    asked = run.inputs.passages
    free = await _not_waiting(run, {*faulty.by_code, *faulty.for_agent}, asked)
    failures = failures_in(await run.other_runs())
    refused = {passage for passage in free if failures[passage.id] >= MOST_RUNS and passage.id not in asked}
    # A passage that the agent has been asked for was shown with its fixes, so those come first.
    fixable = sorted(
        (p for p in faulty.by_code if p in free and p not in refused), key=lambda p: p.id not in asked
    )
    fixes = {passage: faulty.by_code[passage] for passage in fixable[: run.request.limit]}
    open_ones = [passage for passage in faulty.for_agent if passage in free and passage not in refused]
    limit = run.request.limit - len(fixes) if run.request.limit else USUAL_LIMIT
    chosen = choose(open_ones, limit, asked, failures)
    left = list[str]()
    if chosen and run.batch.lack:
        if not fixes:
            raise run.batch.lack
        run.warn(f"{_counted(len(open_ones), 'passage')} can be fixed only by the agent. {run.batch.lack}")
        chosen = []
        left = [f"{p.file}:{p.first} {p.findings[0]}" for p in open_ones]
    if later := len(free - {*refused, *fixes, *open_ones}) + len(open_ones) - len(chosen) - len(left):
        run.warn(f"{_counted(later, 'more passage')} with errors will be left for the next fix.")
    for passage in dict.fromkeys([*faulty.for_agent, *faulty.by_code]):
        if passage in refused:
            left.append(" ".join([f"{passage.file}:{passage.first}", *passage.findings[:1], _GIVEN_UP]))
    left += [f"{finding} No repair of a passage can fix that." for finding in faulty.beyond_repair]
    by_file: dict[str, dict[Passage, str]] = {passage.file: {} for passage in (*fixes, *chosen)}
    for passage, text in fixes.items():
        by_file[passage.file][passage] = text
    published = {a.file: a for a in library.blog.articles if a.published and a.file in by_file}
    articles = {file: with_fixes(article, by_file[file]) for file, article in published.items()}
    texts = {file: article.text for file, article in published.items()}
    run.recorder.note_passages((), (), fixes)
    return FixProgress(library, articles, tuple(chosen), rules, tuple(left), texts, fixes)


@step("passages")
async def find_repairs(run: Run, brief: Brief, draft: Draft) -> FixProgress:
    """The passages that the draft of a fix changes, for a reviewer who sends it back."""
    changes = draft.changes.values()
    findings = (f"The blog's owner asks: {brief.note}",)
    passages = []
    for change in changes:
        before = {passage.text for passage in Passages(change.path, change.before)}
        changed = (p for p in Passages(change.path, change.after) if p.text not in before)
        passages += [
            evolve(passage, findings=findings) for passage in changed if len(passage.text) <= LONGEST
        ]
    articles = {c.path: published_file(run.repository, c.path, c.after) for c in changes}
    return FixProgress(
        brief.library, articles, tuple(passages), published={c.path: c.before for c in changes}
    )


@phase_step(EDIT, "repair")
async def repair_passages(run: Run, session: OpenSession, progress: FixProgress) -> Answer:
    round = progress.round + 1
    passages = progress.next_turn(run.settings.revisions + 1)
    run.recorder.note_passages([*progress.tried, *passages], progress.fixed, progress.by_code)
    try:
        result = await run.turns.take(assign_repair(session, round, passages))
    except (ModelRefused, OverBudget) as error:
        if not (progress.fixed or progress.by_code):
            raise
        is_refusal = isinstance(error, ModelRefused)
        # What is accepted is paid for, so it is delivered, and the next fix goes on from there.
        cause = "The model refused." if is_refusal else "The run has reached its budget."
        run.warn(f"{cause} The passages that are not yet fixed are left for the next fix.")
        return Answer(tuple(passages) if is_refusal else (), problem=cause, is_last=True)
    if not result.files:
        return Answer(())
    # A passage that the owner has changed since it was asked for is no longer found.
    [file] = result.files
    asked = result.passages or ()
    known = {p.id: p for p in (*progress.passages, *passages)}
    return Answer(
        tuple(known[name] for name in asked if name in known), file, *read_repairs(file.text, asked)
    )


@step("gate")
async def accept_repairs(run: Run, progress: FixProgress, answer: Answer) -> FixProgress:
    progress = await asyncio.to_thread(progress.after, answer)
    run.recorder.note_passages(progress.tried, progress.fixed, progress.by_code)
    run.tell(Repaired(len(progress.fixed), len(progress.passages)))
    return progress


@step("draft")
async def save_fix(run: Run, progress: FixProgress, earlier: Draft | None = None) -> Draft:
    changes = progress.changes
    run.warn(*(() if run.will_push else progress.holds))
    fixed = {*progress.fixed, *progress.by_code}
    title = f"Fix {_counted(len(fixed), 'passage')} in {_counted(len(changes), 'file')}"
    return await save(
        run,
        named(changes),
        {},
        job="fix",
        title=earlier.title if earlier else title,
        slug=earlier.slug if earlier else f"fix-{digest(run.key)[:8]}",
        repairs=sources_of(progress.repairs),
    )


def has_more_to_ask(run: Run, progress: FixProgress) -> bool:
    may_pay = bool(progress.next_turn(run.settings.revisions + 1))
    return not progress.is_cut_short and bool(
        run.turns.next_edit(progress.round + 1, (), "repair", may_pay=may_pay)
    )


def is_time_to_verify(run: Run, progress: FixProgress) -> bool:
    """One verdict on all repairs costs less than one after each answer."""
    is_due = run.turns.has_verdict(progress.round) or not has_more_to_ask(run, progress)
    return bool(progress.unverified) and is_due


def nothing_fixed(progress: FixProgress) -> Ending:
    if progress.passages:
        return held(progress.findings or ("The answers changed nothing.",), "No passage could be fixed. ")
    return Ending(outcome="skipped", reason="There is no passage to fix.", findings=progress.findings)


def with_leftovers(ending: Ending, progress: FixProgress) -> Ending:
    return ending.but(findings=(*ending.findings, *progress.findings))


async def _not_waiting(run: Run, passages: set[Passage], asked: Set[str]) -> set[Passage]:
    """Leaves out what a waiting draft or branch has changed, since that is paid for."""
    changes = await run.repository.clone.waiting_changes() if run.repository.clone else []
    changes += [
        change for draft in await run.other_drafts() if draft.is_open for change in draft.changes.values()
    ]
    taken: set[str] = set()
    for change in changes:
        lines = change.lines_in_the_way
        before = Passages(change.path, change.before)
        taken |= {passage.id for line in lines if (passage := before.at(line))}
        taken |= {before.front.id for line in lines if line <= before.front.last}
    free = {passage for passage in passages if passage.id in asked or passage.id not in taken}
    if count := len(passages) - len(free):
        left_out = _counted(count, "passage")
        run.warn(f"This fix leaves out {left_out} that a waiting draft or branch touches.")
    return free


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
