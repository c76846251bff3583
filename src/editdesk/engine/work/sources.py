"""What a run knows of where its article's links come from."""

import contextlib
from collections.abc import Sequence

from attrs import evolve

from editdesk.agents.evidence import Evidence
from editdesk.agents.messages import fitting
from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.engine.run import Run
from editdesk.engine.work.material import read_notes
from editdesk.engine.work.values import ArticleVersion, Brief, Judgement
from editdesk.errors import UsageError
from editdesk.gate.citations import Citation, Provenance, cited_by
from editdesk.gate.rules.unseen_source import RULE, disputed
from editdesk.links import IN_TEXT, addresses_in, comparable, spellings
from editdesk.policy.plan import Plan
from editdesk.redaction import one_line, redact

_ROOM_FOR_LINKS = 20_000


def provenance_of(run: Run, plan: Plan, brief: Brief, version: ArticleVersion) -> Provenance:
    evidence = evidence_behind(run, version)
    blog = brief.library.blog
    prompts = (phase.settings.prompt for phase in plan.phases.values())
    words = [brief.topic, brief.note, plan.agent.system, *prompts]
    try:
        words.append(read_notes(run.settings.notes))
    except UsageError as error:
        # The machine that resumes a run may lack the notes, and any link could be from them.
        run.warn(f"[{RULE.name}] Links cannot be judged without the notes. {error}")
        evidence = evolve(evidence, is_complete=False)
    known = evidence.seen | addresses_in("\n".join(filter(None, words)))
    if original := brief.original:
        existing = addresses_in("\n".join(article.text for article in original.articles))
        existing.update(*(citation.addresses for citation in cited_by(original.articles, blog)))
        # Sending a held draft back does not make the links that held it the owner's.
        known |= existing - original.disputed
    published = [article for article in blog.articles if article.published]
    return Provenance(known, evidence.failed, evidence.is_complete, published)


def owners_links(plan: Plan, brief: Brief) -> tuple[str, ...]:
    """Those that stand in no message by themselves, as they are written."""
    blog = brief.library.blog
    texts = [brief.topic or "", plan.agent.system or ""]
    with contextlib.suppress(UsageError):  # The gate says so.
        texts.append(read_notes(blog.site.notes))
    written = [spellings(found)[0] for found in IN_TEXT.findall("\n".join(texts))]
    if original := brief.original:
        written += (c.written for c in cited_by(original.articles, blog) if not c.is_among(original.disputed))
    usable = (link for link in written if link == redact(link) and comparable(link))
    return fitting(dict.fromkeys(usable), _ROOM_FOR_LINKS)


def unaccounted_for(provenance: Provenance, articles: Sequence[Article], blog: Blog) -> list[Citation]:
    cited = cited_by(articles, blog, images=True) if RULE.severity_on(blog.site.gate) else ()
    return [citation for citation in cited if not provenance.accounts_for(citation)]


def unchecked_links(run: Run, links: Sequence[Citation]) -> list[str]:
    """For links that the rule has let pass only because it cannot tell whether they were seen."""
    cause = "editdesk cannot read all that the agent was shown, so these links were not checked"
    addresses = one_line(" ".join(link.written for link in links), 2000)
    warning = f"[{RULE.name}] {cause}: {addresses} Open them before you rely on them."
    if links and RULE.severity_on(run.settings.gate) == "warning":
        run.warn(warning)
    elif links:
        return [warning]
    return []


def note_sources(run: Run, judgement: Judgement, blog: Blog) -> None:
    """A link for which the article is held is no source."""
    seen = evidence_behind(run, judgement.version).seen
    unseen = disputed(judgement.findings)
    cited = cited_by(blog.new_articles(judgement.formed), blog)
    sources = {c.written: c.is_among(seen) for c in cited if c.is_among(seen) or not c.is_among(unseen)}
    run.recorder.note_sources(list(sources), [source for source, was_seen in sources.items() if was_seen])


def evidence_behind(run: Run, version: ArticleVersion) -> Evidence:
    return Evidence.joined([run.evidence_for(version.sources), *version.researched.evidence])
