"""The gate as a step of a run, and the passages that its findings or verify's are in."""

import asyncio
from collections.abc import Mapping, Sequence

from attrs import evolve

from editdesk.blog.blog import Blog
from editdesk.engine.run import Run
from editdesk.engine.work.sources import provenance_of, unaccounted_for, unchecked_links
from editdesk.engine.work.values import ArticleVersion, Judgement, OpenSession, in_form
from editdesk.events import SentBack
from editdesk.gate.judge import errors, listed
from editdesk.gate.library import Library
from editdesk.gate.losses import reasons_to_wait
from editdesk.gate.new_errors import judge_change
from editdesk.gate.passages import LONGEST, Passage, place_findings, quoted_in, with_findings
from editdesk.gate.rule import Finding
from editdesk.gate.rules import unsupported_syntax
from editdesk.runtime.steps import step

_MOST_REPAIRED = 100
"""With more errors than this, the article goes back as a whole."""


@step("gate")
async def gate(run: Run, session: OpenSession, version: ArticleVersion) -> Judgement:
    blog = session.brief.library.blog
    original = session.brief.original
    provenance = provenance_of(run, session.plan, session.brief, version)
    library = Library(blog, session.brief.library.articles, provenance)
    repository = run.repository
    place = version.researched.place
    judgement = Judgement(
        version, *await asyncio.to_thread(in_form, version.texts, blog, original, place, run.began_at)
    )
    texts = judgement.formed.texts
    if original and original.published:
        articles = [evolve(article, text=texts[article.language]) for article in original.published]
        findings = await judge_change(
            original.published, articles, library, repository.project, repository.clone
        )
    else:
        articles = blog.new_articles(judgement.formed)
        findings = await repository.gate(articles, library)
    links = await asyncio.to_thread(unaccounted_for, provenance, articles, blog)
    judgement = evolve(judgement, disputed=tuple(address for link in links for address in link.addresses))
    if not (wrong := errors(findings)):
        run.warn(*map(str, findings[:20]))
        changes = original.changes(judgement.formed).values() if original else ()
        removals = (reason for change in changes for reason in reasons_to_wait(change))
        holds = (*removals, *unchecked_links(run, () if provenance.is_complete else links))
        return objected_to(evolve(judgement, holds=holds), version.objections)
    run.tell(SentBack("the gate", listed(wrong)))
    shifts = ", ".join(
        f"{language}.md ({shift:+})" for language, shift in _shifts(judgement).items() if shift
    )
    note = f"\nThose line numbers count the blog's own front matter. For yours, add: {shifts}."
    passages = _passages_of(wrong, judgement, {article.file: article.language for article in articles}, blog)
    return evolve(judgement, findings=listed(wrong), passages=passages, line_note=note if shifts else "")


def objected_to(judgement: Judgement, objections: tuple[str, ...]) -> Judgement:
    if not objections:
        return judgement
    divided = {f"{code}.md": one for code, one in judgement.divided.items()}
    short = [passage for one in divided.values() for passage in one if len(passage.text) <= LONGEST]
    fronts = "".join(one.front.text for one in divided.values())
    verified = judgement.version.verified
    # A claim's place is known, even if its words stand in several passages.
    known = verified.unsupported if verified and verified.subject_is(judgement.by_file) else {}
    pairs = list[tuple[Passage, str]]()
    for objection in objections:
        if sentences := known.get(objection):
            places = [divided[sentence.file].at(sentence.line) for sentence in sentences]
        else:
            places = [*quoted_in([objection], short, fronts)] or [None]
        if not all(place and len(place.text) <= LONGEST for place in places):
            return evolve(judgement, findings=objections, passages=())
        pairs += ((place, objection) for place in places if place)
    return evolve(judgement, findings=objections, passages=tuple(with_findings(pairs)))


def _passages_of(
    wrong: Sequence[Finding], judgement: Judgement, languages: Mapping[str, str], blog: Blog
) -> tuple[Passage, ...]:
    """None if any finding calls for more than a repair. `languages` goes by the files that were judged."""
    divided = judgement.divided
    shifts = _shifts(judgement)
    found = []
    # Markup that is still wrong after its repair may have its cause in another passage.
    markup = {finding.description for finding in wrong if finding.rule == unsupported_syntax.RULE.name}
    if markup & set(judgement.version.answered) or len(wrong) > _MOST_REPAIRED:
        return ()
    for file, language in languages.items():
        here = (finding for finding in wrong if finding.file == file)
        faulty, unplaced = place_findings(divided[language], here, blog, shifts[language])
        if unplaced:
            return ()
        found += faulty
    return tuple(found)


def _shifts(judgement: Judgement) -> dict[str, int]:
    """The site's form has the version's lines, below a front matter that is longer or shorter."""
    texts = judgement.version.texts
    return {code: texts[code].count("\n") - text.count("\n") for code, text in judgement.formed.texts.items()}
