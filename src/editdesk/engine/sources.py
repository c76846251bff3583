"""What a run knows of where its article's links come from."""

import contextlib
from collections.abc import Iterator, Sequence

from editdesk.agents.evidence import Evidence
from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.changes import Change
from editdesk.articles.citations import Provenance, cited_by
from editdesk.articles.guide import read_notes
from editdesk.articles.rules.unseen_source import CANNOT_JUDGE, RULE, disputed
from editdesk.engine.manuscripts import Judgement, Manuscript, OpenSession
from editdesk.engine.run import Run
from editdesk.errors import UsageError
from editdesk.links import addresses_in


def provenance_of(run: Run, session: OpenSession, manuscript: Manuscript) -> Provenance:
    evidence, brief = _evidence_for(run, manuscript), session.brief
    known = evidence.seen | addresses_in("\n".join(_owners_words(run, session)))
    if original := brief.original:
        # Sending a held draft back does not make the links that held it the owner's.
        known |= addresses_in("\n".join(a.text for a in original.articles)) - disputed(original.findings)
    published = [article for article in brief.library.blog.articles if article.published]
    return Provenance(known, evidence.failed, evidence.is_readable, published)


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


def _owners_words(run: Run, session: OpenSession) -> Iterator[str]:
    brief, plan = session.brief, session.plan
    yield from filter(None, [brief.topic, brief.note, plan.agent.system])
    yield from filter(None, (phase.settings.prompt for phase in plan.phases.values()))
    # A resumed run needs no notes, and the machine that resumes it may lack them.
    with contextlib.suppress(UsageError):
        yield read_notes(run.settings.notes)
