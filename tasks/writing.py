"""The three phases and the gate. Each finds out whether an earlier attempt has done it already."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from editdesk.agents.messages import Briefing, fitting, instructions
from editdesk.agents.outputs import Output
from editdesk.agents.phase import Assignment, run_phase
from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.form import Formed
from editdesk.articles.gate import errors, house_rules
from editdesk.articles.guide import categories, key_lines, newest_titles, tags
from editdesk.articles.handback import Proposal, is_category, read_proposal, read_verdict
from editdesk.articles.library import Library
from editdesk.articles.topics import PROPOSALS, compare
from editdesk.errors import TurnFailed
from editdesk.history.record import ArticleRecord
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.redaction import one_line
from editdesk.tasks.run import Run
from editdesk.tasks.step import phase_task, step

# How many characters of a prompt each part may take. The rest is in files, so a prompt stays under 6,000.
_ROOM = {"proposal": 1800, "titles": 1500, "categories": 1500, "keys": 1000, "tags": 200}


@dataclass(frozen=True)
class Commission:
    """A proposal, and its file, in which the agent may have noted more."""

    proposal: Proposal
    file: Output
    clashes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """A long one is cut down to its head, and the agent is sent to the file for the rest."""
        if not self.needs:
            return self._whole
        head = self.proposal.model_dump(exclude={"sources"})
        short = json.dumps(
            {key: one_line(text, 400) for key, text in head.items()}, ensure_ascii=False, indent=1
        )
        return f"{short}\n\nIts sources, outline and notes are in the outputs folder, as {self.file.name}."

    @property
    def needs(self) -> list[Output]:
        return [self.file] if len(self._whole) > _ROOM["proposal"] else []

    @property
    def _whole(self) -> str:
        settled = json.loads(self.file.text) | {"slug": self.proposal.slug}
        return json.dumps(settled, ensure_ascii=False, indent=1)


@dataclass(frozen=True)
class Manuscript:
    """The article as one round of editing left it."""

    commission: Commission
    round: int
    files: dict[str, Output]
    findings: tuple[str, ...] = ()
    line_note: str = ""
    """Tells the agent how the findings' line numbers differ from those of its own files."""

    @property
    def needs(self) -> list[Output]:
        return [*self.commission.needs, *self.files.values()]

    @property
    def texts(self) -> dict[str, str]:
        return {language: output.text for language, output in self.files.items()}


def commission_in(file: Output, run: Run, blog: Blog, categories: Sequence[str] = ()) -> Commission:
    proposal = read_proposal(file.name, file.text, categories)
    day = run.conversation.sessions[0].created_at.astimezone(ZoneInfo(run.settings.timezone)).date()
    return Commission(proposal.model_copy(update={"slug": blog.generator.slug(proposal.slug, day)}), file)


async def research(run: Run, plan: Plan, library: Library, session: str) -> Commission:
    """Asks again after a clash, twice at most."""
    phase = plan.phases["research"]
    propose, round = phase_task(_research, phase), max(1, run.conversation.round_of("research"))
    commission = await propose(run, phase, library, session, round, None)
    while commission.clashes and round < PROPOSALS:
        round += 1
        commission = await propose(run, phase, library, session, round, commission)
    return commission


async def edit(run: Run, plan: Plan, source: Commission | Manuscript) -> Manuscript:
    """Writes the commissioned article, or revises one that was sent back."""
    return await phase_task(_edit, plan.phases["edit"])(run, plan.phases["edit"], source)


async def verify(run: Run, plan: Plan, manuscript: Manuscript) -> Manuscript:
    return await phase_task(_verify, plan.phases["verify"])(run, plan.phases["verify"], manuscript)


def may_revise(run: Run, manuscript: Manuscript) -> bool:
    # A revision that is paid for already counts, even if `revisions` has been lowered since.
    return manuscript.round < max(run.settings.revisions + 1, run.conversation.round_of("edit"))


async def _research(
    run: Run, phase: PhasePlan, library: Library, session: str, round: int, turned_down: Commission | None
) -> Commission:
    def read(outputs: list[Output]) -> Commission:
        return commission_in(outputs[0], run, library.blog, run.settings.gate.values.get("category", ()))

    briefing = replace(_briefing(run, library.blog), titles=fitting(newest_titles(library), _ROOM["titles"]))
    text = instructions(phase, briefing, turned_down.clashes if turned_down else ())
    assignment = Assignment(phase, round, text, ("proposal.json",), read)
    commission = await run_phase(run.conversation, assignment)
    proposal = commission.proposal
    run.record.article = ArticleRecord(title=proposal.title, slug=proposal.slug, category=proposal.category)
    if run.conversation.round_of("edit"):
        return commission  # An earlier attempt let the topic pass, and the writing is paid for.
    comparison = await asyncio.to_thread(compare, proposal, library, allow_similar=run.request.allow_similar)
    if not comparison.clashes and (branch := run.desk.branch_named(proposal.slug)):
        comparison.clashes.append(f"The slug {proposal.slug!r} is taken by {branch}. Choose another.")
    for warning in comparison.warnings:
        run.warn(warning)
    return replace(commission, clashes=tuple(comparison.clashes))


async def _edit(run: Run, phase: PhasePlan, source: Commission | Manuscript) -> Manuscript:
    def read(outputs: list[Output]) -> dict[str, Output]:
        for output in outputs:
            if problem := Article(output.name, output.text, "", None).front.problem:
                raise TurnFailed(f"{output.name} is not valid. {problem}")
        return dict(zip(run.settings.languages, outputs, strict=True))

    last = source if isinstance(source, Manuscript) else Manuscript(source, 0, {})
    text = instructions(phase, _briefing(run, await run.desk.blog(), last), last.findings) + last.line_note
    names = tuple(f"{language}.md" for language in run.settings.languages)
    files = await run_phase(
        run.conversation, Assignment(phase, last.round + 1, text, names, read, last.needs)
    )
    run.texts = {language: output.text for language, output in files.items()}
    return Manuscript(last.commission, last.round + 1, files)


async def in_site_form(run: Run, manuscript: Manuscript) -> Formed:
    # Dated by the session, so that every attempt makes the same draft.
    begun_at = run.conversation.session.created_at
    return await run.desk.formed(manuscript.texts, manuscript.commission.proposal.place, begun_at)


@step("gate")
async def gate(run: Run, manuscript: Manuscript, library: Library) -> Manuscript:
    formed = await in_site_form(run, manuscript)
    articles = library.blog.new_articles(formed)
    findings = await run.desk.gate(articles, library)
    if faults := errors(findings):
        run.say(
            f"the gate sends the article back: {faults[0]}"
            + f" (and {len(faults) - 1} more)" * (len(faults) > 1)
        )
    else:
        for warning in findings[:20]:
            run.warn(str(warning))
    shifts = [
        f"{language}.md ({shift:+})"
        for language, text in manuscript.texts.items()
        if (shift := text.count("\n") - formed.texts[language].count("\n"))
    ]
    note = f"\nThose line numbers count the blog's own front matter. For yours, add: {', '.join(shifts)}."
    return replace(manuscript, findings=tuple(map(str, faults)), line_note=note if faults and shifts else "")


async def _verify(run: Run, phase: PhasePlan, manuscript: Manuscript) -> Manuscript:
    def read(outputs: list[Output]) -> list[str]:
        return read_verdict(outputs[0].name, outputs[0].text).objections

    conversation, round = run.conversation, manuscript.round
    if conversation.round_of("edit") > round and not conversation.latest("verify", round):
        return replace(manuscript, findings=("The gate sent this version back in an earlier attempt.",))
    text = instructions(phase, _briefing(run, await run.desk.blog(), manuscript))
    assignment = Assignment(phase, round, text, ("verdict.json",), read, manuscript.needs)
    objections = await run_phase(conversation, assignment)
    if objections:
        run.say(f"verify sends the article back: {objections[0]}")
    return replace(manuscript, findings=tuple(objections))


def _briefing(run: Run, blog: Blog, manuscript: Manuscript | None = None) -> Briefing:
    site = run.settings
    known = site.gate.values.get("category") or [
        c for c, _ in categories(blog).most_common() if is_category(c)
    ]
    return Briefing(
        site=run.site,
        languages=site.languages,
        topic=run.request.topic,
        categories=fitting(known, _ROOM["categories"]),
        rules=house_rules(blog),
        proposal=manuscript.commission.text if manuscript else "",
        files=tuple(output.name for output in manuscript.files.values()) if manuscript else (),
        today=f"{datetime.now(ZoneInfo(site.timezone)):%Y-%m-%d} ({site.timezone})",
        keys=fitting((one_line(line) for line in key_lines(blog)), _ROOM["keys"]),
        tags=fitting((one_line(tag, 40) for tag, _ in tags(blog).most_common(20)), _ROOM["tags"]),
        mounted=run.conversation.mounted,
    )
