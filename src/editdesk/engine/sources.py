"""What a run knows of where its article's links come from."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from editdesk.agents.evidence import Evidence
from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.changes import Change
from editdesk.articles.citations import Provenance, cited_by
from editdesk.articles.gate import Judge, errors
from editdesk.articles.guide import read_notes
from editdesk.articles.library import Library
from editdesk.articles.rules.unseen_source import CANNOT_JUDGE, RULE, disputed
from editdesk.engine.manuscripts import Brief, Judgement, Manuscript
from editdesk.engine.run import Run
from editdesk.errors import UsageError
from editdesk.links import addresses_in
from editdesk.policy.plan import Plan


def provenance_of(run: Run, plan: Plan, brief: Brief, manuscript: Manuscript) -> Provenance:
    evidence, blog = _evidence_for(run, manuscript), brief.library.blog
    prompts = (phase.settings.prompt for phase in plan.phases.values())
    words = [brief.topic, brief.note, plan.agent.system, *prompts]
    try:
        words.append(read_notes(run.settings.notes))
    except UsageError as error:
        # The machine that resumes a run may lack the notes, and any link could be from them.
        run.recorder.warn(f"[{RULE.name}] Links cannot be judged without the notes. {error}")
        evidence = replace(evidence, is_readable=False)
    known = evidence.seen | addresses_in("\n".join(filter(None, words)))
    if original := brief.original:
        existing = addresses_in("\n".join(article.text for article in original.articles))
        existing.update(*(citation.addresses for citation in cited_by(original.articles, blog)))
        # Sending a held draft back does not make the links that held it the owner's.
        known |= existing - disputed(original.findings)
    published = [article for article in blog.articles if article.published]
    return Provenance(known, evidence.failed, evidence.is_readable, published)


async def unseen_in(run: Run, plan: Plan, judgement: Judgement) -> list[str]:
    """The rule's errors once more, for a held draft whose findings are lost."""
    blog = await run.collection.blog()
    brief = Brief(run.conversation.topic, Library(blog))
    library = Library(blog, (), provenance_of(run, plan, brief, judgement.manuscript))
    judge = Judge(blog.new_articles(judgement.formed), library, [RULE.name])
    return [str(finding) for finding in errors(await asyncio.to_thread(judge.findings))]


def warn_if_unchecked(run: Run, provenance: Provenance, articles: Sequence[Article], blog: Blog) -> None:
    if RULE.severity_on(run.settings.gate) and not provenance.is_complete:
        accounted_for = provenance.known | provenance.failed
        if not all(citation.is_among(accounted_for) for citation in cited_by(articles, blog)):
            run.recorder.warn(CANNOT_JUDGE)


def warn_of_new_links(run: Run, changes: Sequence[Change], blog: Blog) -> None:
    """A fix does no research, so any link that it brings is unchecked."""
    for change in changes:
        known = addresses_in(change.before) | addresses_in(run.request.note or "")
        after = Article(change.path, change.after, "", None, published=True)
        warn_if_unchecked(run, Provenance(known, set(), False, ()), [after], blog)


def note_sources(run: Run, judgement: Judgement, blog: Blog) -> None:
    """A link for which the article is held is no source."""
    seen, unseen = _evidence_for(run, judgement.manuscript).seen, disputed(judgement.findings)
    cited = cited_by(blog.new_articles(judgement.formed), blog)
    sources = {c.written: c.is_among(seen) for c in cited if c.is_among(seen) or not c.is_among(unseen)}
    run.recorder.note_sources(list(sources), [source for source, was_seen in sources.items() if was_seen])


def _evidence_for(run: Run, manuscript: Manuscript) -> Evidence:
    return Evidence.joined(
        [run.conversation.evidence_for(manuscript.sources), *manuscript.commission.evidence]
    )
