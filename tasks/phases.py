"""The three phases and the gate. A phase that an earlier attempt has done is read back, not repeated."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.agents.outputs import Output
from editdesk.articles.gate import Finding, errors
from editdesk.articles.layout import Place
from editdesk.articles.library import Library
from editdesk.articles.new_errors import judge_change
from editdesk.articles.originals import Original
from editdesk.articles.passages import LONGEST, Passage, quoted_in, with_findings
from editdesk.articles.rules import unsupported_syntax
from editdesk.articles.topics import compare
from editdesk.engine.assignments import assign, assign_repair
from editdesk.engine.manuscripts import Commission, Judgement, Manuscript, OpenSession, texts_of
from editdesk.engine.run import Run
from editdesk.engine.sources import provenance_of, warn_if_unchecked
from editdesk.events import SentBack
from editdesk.front_matter import read_front_matter
from editdesk.policy.handback import Proposal, read_repairs
from editdesk.policy.phases import EDIT, RESEARCH, VERIFY
from editdesk.runtime.steps import phase_step, step


@phase_step(RESEARCH)
async def research(run: Run, session: OpenSession, turned_down: Commission | None = None) -> Commission:
    round = turned_down.round + 1 if turned_down else max(1, run.conversation.round_of(RESEARCH.name))
    clashes = turned_down.clashes if turned_down else ()
    result = await run.retries.result(assign(session, RESEARCH, round, None, clashes))
    [file] = result.files
    if original := session.brief.original:
        return commission_at(original.place, result.value, file)
    commission = await commission_from(run, result.value, file, round)
    proposal = commission.proposal
    run.recorder.note_proposal(proposal)
    if file.label != list(run.conversation.turns)[-1]:
        return commission  # An earlier attempt let the topic pass, and the writing is paid for.
    library, allow_similar = session.brief.library, run.request.allow_similar
    comparison = await asyncio.to_thread(compare, proposal, library, allow_similar=allow_similar)
    run.recorder.warn(*comparison.warnings)
    branch = run.collection.clone and run.collection.clone.branch_named(proposal.slug)
    if branch and not comparison.clashes:
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {branch}. Choose another.")
    return evolve(commission, clashes=tuple(comparison.clashes))


@phase_step(EDIT)
async def edit(run: Run, session: OpenSession, source: Commission | Judgement) -> Manuscript:
    """Writes the commissioned article, or rewrites one that was sent back."""
    last = source.manuscript if isinstance(source, Judgement) else Manuscript(source, 0, {}, {})
    findings, note = (source.findings, source.line_note) if isinstance(source, Judgement) else ((), "")
    assignment = assign(session, EDIT, last.round + 1, last, findings)
    assignment = replace(assignment, text=assignment.text + note)
    files = dict(zip(session.brief.languages, (await run.retries.result(assignment)).files, strict=True))
    manuscript = Manuscript(last.commission, assignment.round, files, texts_of(files, session.brief.original))
    run.recorder.note_texts(manuscript.texts)
    return manuscript


@phase_step(EDIT, "repair")
async def repair(run: Run, session: OpenSession, judgement: Judgement) -> Manuscript:
    """Asks only for the passages that the findings are in, and puts each answer in its place."""
    last, round = judgement.manuscript, judgement.manuscript.round + 1
    mark = run.conversation.mark_for(EDIT.name, round, last.sources)
    asked = mark.passages if mark and mark.passages else tuple(p.id for p in judgement.passages)
    known = {p.id: p for p in itertools.chain(*last.passages.values(), judgement.passages)}
    passages = [known[name] for name in asked if name in known]
    [file] = (
        await run.retries.result(assign_repair(session, round, passages, last.sources, last.problem))
    ).files
    answers, problem = read_repairs(file.text, asked)
    if problem:
        run.recorder.warn(f"{file.name} is sent back. {problem}")
    # The gate will find its own again, but asking verify again would cost a turn.
    unanswered = {finding for p in judgement.passages if p.id not in answers for finding in p.findings}
    objections = tuple(finding for finding in judgement.findings if finding in unanswered)
    answered = tuple(finding for p in judgement.passages if p.id in answers for finding in p.findings)
    manuscript = evolve(last.repaired(file, answers), round=round, problem=problem)
    manuscript = evolve(manuscript, objections=objections, answered=answered)
    run.recorder.note_texts(manuscript.texts)
    return manuscript


@step("gate")
async def gate(run: Run, session: OpenSession, manuscript: Manuscript) -> Judgement:
    blog, original = session.brief.library.blog, session.brief.original
    provenance = provenance_of(run, session.plan, session.brief, manuscript)
    library = Library(blog, session.brief.library.articles, provenance)
    judgement = await in_site_form(run, manuscript, original)
    texts = judgement.formed.texts
    if original and original.published:
        articles = [replace(article, text=texts[article.language]) for article in original.published]
        findings = await judge_change(run.collection, original.published, articles, library)
    else:
        articles = blog.new_articles(judgement.formed)
        findings = await run.collection.gate(articles, library)
    warn_if_unchecked(run, provenance, articles, blog)
    if not (faults := errors(findings)):
        run.recorder.warn(*map(str, findings[:20]))
        return _objected_to(judgement, manuscript.objections)
    run.conversation.tell(SentBack("the gate", tuple(map(str, faults))))
    shifts = {
        language: manuscript.texts[language].count("\n") - text.count("\n")
        for language, text in texts.items()
    }
    listed = ", ".join(f"{language}.md ({shift:+})" for language, shift in shifts.items() if shift)
    note = f"\nThose line numbers count the blog's own front matter. For yours, add: {listed}."
    passages = _passages_of(
        faults, manuscript, {article.file: article.language for article in articles}, shifts
    )
    return evolve(
        judgement, findings=tuple(map(str, faults)), passages=passages, line_note=note if listed else ""
    )


@phase_step(VERIFY)
async def verify(run: Run, session: OpenSession, gated: Judgement) -> Judgement:
    manuscript, conversation = gated.manuscript, run.conversation
    assignment = assign(session, VERIFY, manuscript.round, manuscript)
    if conversation.round_of(EDIT.name) > manuscript.round and not conversation.label_for(assignment):
        return evolve(gated, findings=("An earlier attempt sent this version back.",))
    if objections := (await run.retries.result(assignment)).value:
        conversation.tell(SentBack("verify", objections))
    return _objected_to(gated, objections)


def needs_revision(run: Run, judgement: Judgement) -> bool:
    # A revision that is paid for already counts, even if `revisions` has been lowered since.
    rounds = max(run.settings.revisions + 1, run.conversation.round_of(EDIT.name))
    return bool(judgement.findings) and judgement.manuscript.round < rounds


def can_be_repaired(run: Run, judgement: Judgement) -> bool:
    """A round that an earlier attempt has begun stays of the kind that it was."""
    manuscript = judgement.manuscript
    mark = run.conversation.mark_for(EDIT.name, manuscript.round + 1, manuscript.sources)
    return bool(mark.passages if mark else judgement.passages)


async def commission_from(run: Run, proposal: Proposal, file: Output, round: int = 1) -> Commission:
    day = run.conversation.sessions[0].created_at.astimezone(ZoneInfo(run.settings.timezone)).date()
    slug = (await run.collection.blog()).generator.slug(proposal.slug, day)
    return Commission(proposal.model_copy(update={"slug": slug}), file, round)


def commission_at(place: Place, proposal: Proposal, file: Output | None) -> Commission:
    """A revision keeps its place whatever the agent proposes, and its topic is not judged."""
    return Commission(
        proposal.model_copy(update={"slug": place.slug, "category": place.category or ""}), file
    )


async def in_site_form(run: Run, manuscript: Manuscript, original: Original | None = None) -> Judgement:
    # The date is the session's, so that every attempt makes the same draft.
    moment, texts = run.conversation.session.created_at, manuscript.texts
    if original:
        return Judgement(manuscript, await asyncio.to_thread(original.formed, texts, moment))
    return Judgement(manuscript, await run.collection.formed(texts, manuscript.commission.place, moment))


def _objected_to(judgement: Judgement, objections: tuple[str, ...]) -> Judgement:
    if not objections:
        return judgement
    found = judgement.manuscript.passages.values()
    fronts = "".join(text[: read_front_matter(text).length] for text in judgement.manuscript.texts.values())
    passages = quoted_in(objections, [p for one in found for p in one if len(p.text) <= LONGEST], fronts)
    return evolve(judgement, findings=objections, passages=tuple(passages))


def _passages_of(
    faults: Sequence[Finding], manuscript: Manuscript, languages: dict[str, str], shifts: dict[str, int]
) -> tuple[Passage, ...]:
    """The site's form has the manuscript's lines, below a front matter that is longer or shorter."""
    passages, pairs = manuscript.passages, []
    for fault in faults:
        language = languages[fault.file]
        concerned = passages[language].of(fault, shifts[language])
        # Markup that is still wrong after its repair may have its cause in another passage.
        is_stubborn = fault.rule == unsupported_syntax.RULE.name and fault.description in manuscript.answered
        if is_stubborn or not concerned or any(len(passage.text) > LONGEST for passage in concerned):
            return ()
        pairs += [(passage, fault.description) for passage in concerned]
    return tuple(with_findings(pairs))
