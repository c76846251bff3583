"""What verify examines in each job: the texts, what they were before, and the owner's words behind them."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence

from attrs import evolve

from editdesk.agents.messages import Briefing
from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.engine.run import Run
from editdesk.engine.work.assignments import briefing_on, reason_for_revising
from editdesk.engine.work.examination import Examination
from editdesk.engine.work.fixes import FixProgress
from editdesk.engine.work.material import model_articles, read_notes
from editdesk.engine.work.sources import evidence_behind
from editdesk.engine.work.values import ArticleVersion, Brief, Judgement, OpenSession
from editdesk.errors import UsageError
from editdesk.gate.claims.sources import DRAFT, NOTE, NOTES, SYSTEM, TOPIC, OwnWords
from editdesk.gate.claims.verified import Subject, sentences_of
from editdesk.policy.phases import VERIFY, WRITER
from editdesk.redaction import one_line

_MOST_LINKED = 20


async def examine_article(run: Run, session: OpenSession, gated: Judgement) -> Examination:
    brief = session.brief
    version = gated.version
    original = brief.original
    evidence = evidence_behind(run, version)

    def prepare() -> Examination:
        blog = brief.library.blog
        shown = [*_linked(blog.new_articles(gated.formed), blog), *model_articles(blog)]
        return Examination(
            session.plan.phases[VERIFY.name],
            version.round,
            version.sources,
            _subject(brief, gated),
            version.verified or brief.verified,
            _briefing(session, version),
            evidence,
            evolve(_own_words(session, original.published if original else ()), linked=shown),
            _given(brief),
            reason_for_revising(brief, original) if original else "",
            version.researched.needs,
        )

    return await asyncio.to_thread(prepare)


async def examine_repairs(run: Run, session: OpenSession, progress: FixProgress) -> Examination:
    brief = session.brief
    basis = [repair.file for repair in progress.repairs]
    evidence = run.evidence_for(basis)
    asked = (f"- {p.file}: {one_line(' '.join(p.findings), 600)}" for p in progress.unverified)
    request = [
        "A program found faults in published articles, and a writer has repaired them. A repair must keep "
        "what its passage says, and a sentence that says no more than before is supported by the published "
        "article. These were the faults:",
        *dict.fromkeys(asked),
    ]

    def prepare() -> Examination:
        texts = progress.repaired_texts
        articles = [progress.articles[path] for path in texts]
        published = [evolve(one, text=progress.published.get(one.file, one.text)) for one in articles]
        given = {article.file: article.text for article in articles}
        return Examination(
            session.plan.phases[VERIFY.name],
            progress.round,
            basis,
            Subject.of(texts, given, brief.library.blog, _unsettled(brief)),
            progress.verified or brief.verified,
            evolve(_briefing(session, None), languages=tuple(dict.fromkeys(a.language for a in articles))),
            evidence,
            _own_words(session, published),
            given,
            "\n".join(request),
            is_by_passage=True,
        )

    return await asyncio.to_thread(prepare)


async def note_unverified(run: Run, brief: Brief, judgement: Judgement) -> None:
    """For a text that the gate has held since verify last saw it, if it ever did."""
    subject = await asyncio.to_thread(_subject, brief, judgement)
    verified = (judgement.version.verified or brief.verified).on(subject)
    run.recorder.note_claims(verified)
    run.warn(*verified.holds)


def _subject(brief: Brief, judgement: Judgement) -> Subject:
    return Subject.of(judgement.by_file, _given(brief), brief.library.blog, _unsettled(brief))


def _unsettled(brief: Brief) -> set[str]:
    """Sending a draft back settles none of the agent's claims. A sentence that may be the owner's is left."""
    claims = brief.verified.claims
    found = {name for name, claim in claims.items() if claim.doubt or claim.verdict == "unsupported"}
    if (original := brief.original) and original.articles != original.published and not brief.is_edited:
        published = {f"{a.language}.md": a.text for a in original.published}
        drafted, old = (sentences_of(texts, original.blog).keys() for texts in (_given(brief), published))
        found |= drafted - old - claims.keys()
    return found


def _given(brief: Brief) -> dict[str, str]:
    return {f"{code}.md": text for code, text in brief.original.texts.items()} if brief.original else {}


def _briefing(session: OpenSession, version: ArticleVersion | None) -> Briefing:
    """The writer's files are mounted only in the writer's session."""
    is_shared = session.plan.phases[VERIFY.name].session == WRITER
    return evolve(briefing_on(session, version), titles=(), mounted=session.mounted if is_shared else ())


def _own_words(session: OpenSession, changed: Sequence[Article]) -> OwnWords:
    brief = session.brief
    edited = brief.original.articles if brief.original and brief.is_edited else ()
    texts = {TOPIC: brief.topic, NOTE: brief.note, SYSTEM: session.plan.agent.system}
    texts[DRAFT] = "\n".join(article.text for article in edited)
    with contextlib.suppress(UsageError):  # The gate has warned of it.
        texts[NOTES] = read_notes(brief.library.blog.site.notes)
    return OwnWords({name: text for name, text in texts.items() if text}, changed, is_complete=NOTES in texts)


def _linked(articles: Iterable[Article], blog: Blog) -> list[Article]:
    targets = (link.target for article in articles for link in blog.readings(article)[0].document.links)
    pages = (blog.page_at(target) for target in dict.fromkeys(targets) if blog.is_own(target))
    return [page for page in pages if page and page.published][:_MOST_LINKED]
