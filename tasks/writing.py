"""The three phases and the gate. Each finds out whether an earlier attempt has done it already."""

import asyncio
import json
from dataclasses import dataclass, replace

from editdesk.agents.messages import Briefing, instructions
from editdesk.agents.outputs import Output
from editdesk.agents.phase import Assignment, run_phase
from editdesk.articles.article import Article
from editdesk.articles.gate import errors, house_rules
from editdesk.articles.handback import Proposal, read_proposal, read_verdict
from editdesk.articles.layout import Place
from editdesk.articles.library import Library
from editdesk.articles.topics import PROPOSALS, compare
from editdesk.errors import TurnFailed
from editdesk.history.record import ArticleRecord
from editdesk.policy.plan import PhasePlan, Plan
from editdesk.tasks.run import Run
from editdesk.tasks.step import phase_task, step

_MOST_PROPOSAL_CHARACTERS = 60_000


@dataclass(frozen=True)
class Commission:
    """A proposal, and its file, in which the agent may have noted more."""

    proposal: Proposal
    file: Output
    clashes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        whole = json.dumps(json.loads(self.file.text), ensure_ascii=False, indent=1)
        return whole if len(whole) <= _MOST_PROPOSAL_CHARACTERS else self.proposal.model_dump_json(indent=1)


@dataclass(frozen=True)
class Manuscript:
    """The article as one round of editing left it."""

    commission: Commission
    round: int
    files: dict[str, Output]
    findings: tuple[str, ...] = ()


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
        return Commission(read_proposal(outputs[0].name, outputs[0].text, briefing.categories), outputs[0])

    briefing = replace(_briefing(run), titles=library.titles(run.settings.languages[0]))
    text = instructions(phase, briefing, turned_down.clashes if turned_down else ())
    assignment = Assignment(phase, round, text, ("proposal.json",), read)
    commission = await run_phase(run.conversation, assignment)
    proposal = commission.proposal
    run.record.article = ArticleRecord(title=proposal.title, slug=proposal.slug, category=proposal.category)
    if run.conversation.round_of("edit"):
        return commission  # The writing is paid for; the gate will judge the topic again.
    comparison = await asyncio.to_thread(
        compare, proposal, library, run.settings.gate, allow_similar=run.request.allow_similar
    )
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
    text = instructions(phase, _briefing(run, last), last.findings)
    names = tuple(f"{language}.md" for language in run.settings.languages)
    files = await run_phase(
        run.conversation, Assignment(phase, last.round + 1, text, names, read, [*last.files.values()])
    )
    run.texts = {language: output.text for language, output in files.items()}
    return Manuscript(last.commission, last.round + 1, files)


@step("gate")
async def gate(run: Run, manuscript: Manuscript, library: Library) -> Manuscript:
    proposal, is_mdx = manuscript.commission.proposal, run.settings.path.endswith(".mdx")
    articles = [
        Article(
            f"{language}.md", output.text, language, Place(proposal.slug, language, proposal.category), is_mdx
        )
        for language, output in manuscript.files.items()
    ]
    findings = await run.desk.gate(articles, library, allow_similar=run.request.allow_similar)
    if faults := errors(findings):
        run.say(
            f"the gate sends the article back: {faults[0]}"
            + f" (and {len(faults) - 1} more)" * (len(faults) > 1)
        )
    else:
        for warning in findings[:20]:
            run.warn(str(warning))
    return replace(manuscript, findings=tuple(map(str, faults)))


async def _verify(run: Run, phase: PhasePlan, manuscript: Manuscript) -> Manuscript:
    def read(outputs: list[Output]) -> list[str]:
        return read_verdict(outputs[0].name, outputs[0].text).objections

    conversation, round = run.conversation, manuscript.round
    if conversation.round_of("edit") > round and not conversation.latest("verify", round):
        return replace(manuscript, findings=("The gate sent this version back in an earlier attempt.",))
    text = instructions(phase, _briefing(run, manuscript))
    needs = [*manuscript.files.values()]
    objections = await run_phase(conversation, Assignment(phase, round, text, ("verdict.json",), read, needs))
    if objections:
        run.say(f"verify sends the article back: {objections[0]}")
    return replace(manuscript, findings=tuple(objections))


def _briefing(run: Run, manuscript: Manuscript | None = None) -> Briefing:
    site = run.settings
    return Briefing(
        site=run.site,
        languages=site.languages,
        topic=run.request.topic,
        categories=site.gate.values.get("category", ()),
        rules=house_rules(site),
        proposal=manuscript.commission.text if manuscript else "",
        files=tuple(output.name for output in manuscript.files.values()) if manuscript else (),
    )
