"""The page on which a person reads a draft. All of the draft's text stays text."""

from collections.abc import Iterable, Iterator

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.delivery.destinations import destination_of
from editdesk.drafts.claims import DraftClaims
from editdesk.drafts.draft import Draft, repo_of
from editdesk.files import digest
from editdesk.gate.citations import cited_by
from editdesk.gate.losses import losses
from editdesk.git.changes import diff
from editdesk.history.claims import Entry
from editdesk.history.markdown import as_code, paragraphs, plain, readable
from editdesk.history.record import RunRecord
from editdesk.history.summary import dollars
from editdesk.links import comparable
from editdesk.policy.config import Site
from editdesk.policy.jobs import job_named
from editdesk.redaction import one_line, redact

MOST_SHOWN = 1_000_000
"""In characters. A browser takes many seconds to lay out more."""


def question_about(draft: Draft, site: Site) -> str:
    """An answer holds for one text and one destination, so a change of either makes a new question."""
    destination = destination_of(site).effect, repo_of(site), site.branch, site.path, site.languages
    return digest(repr([draft.text_id, draft.site, destination]))


def review_page(draft: Draft, record: RunRecord, site: Site) -> str:
    articles = draft.articles
    findings = record.findings if record.is_finished else draft.findings
    claims = DraftClaims.of(draft, record)
    parts = [
        f"# {plain(one_line(draft.title))}",
        plain(f"{job_named(draft.job).draft_kind} for {draft.site}. It cost {dollars(record.cost_usd)}."),
        plain(_choices(site)),
        *_listed("Before you rely on the claims", claims.cautions),
        *_claims("Claims that need a look", claims.to_check),
        *_listed("Verify's remarks", claims.remarks),
        *_listed("Its run did not finish", [record.reason or ""] * record.has_failed),
        *_listed("Your note", [draft.note or str(record.request.get("note", ""))]),
        *_listed("Left alone" if record.outcome == "drafted" else "Findings", findings),
        *_listed("Gone or changed", losses(draft.changes.values()) if draft.job == "revise" else ()),
        *_listed("Warnings", (warning for warning in record.warnings if warning not in claims.cautions)),
        *_claims("Claims and their sources", claims.settled),
        *_listed("Sources", _sources(draft, articles, record, site)),
    ]
    room = MOST_SHOWN
    for article in articles:
        front = article.text[: article.front.length][:room]
        body = article.body[:room]
        parts += [f"## Article ({article.language})", paragraphs(redact(front)), readable(redact(body))]
        room = max(0, room - len(article.text))
    if changes := diff(draft.changes.values()):
        parts += ["## Changes", *_diff_blocks(redact(changes[:room]))]
        room -= len(changes)
    if room <= 0:
        parts.insert(1, "**This draft is too long for one page. Read the rest with `editdesk review show`.**")
    return "\n\n".join(filter(None, parts))


def _choices(site: Site) -> str:
    effect = destination_of(site).effect
    return (
        f"Approve {effect if site.repo else 'records your decision, since the site has no repository'}. "
        "Revise sends it back with your note, and is paid for. Reject publishes nothing. "
        "In the Resume dialog, the form is below the text."
    )


def _listed(heading: str, entries: Iterable[str]) -> list[str]:
    lines = dict.fromkeys(f"- {plain(redact(entry))}" for entry in entries if entry.strip())
    return [f"## {heading}", "\n".join(lines)] if lines else []


def _claims(heading: str, entries: Iterable[Entry]) -> list[str]:
    lines = []
    for entry in entries:
        lines.append(f"- **{entry.label}**, {plain(entry.claim.file)}: {plain(redact(entry.text))}")
        lines += (f"  - *{name}:* {plain(redact(text))}" for name, text in entry.details)
    return [f"## {heading}", "\n".join(lines)] if lines else []


def _sources(draft: Draft, articles: Iterable[Article], record: RunRecord, site: Site) -> Iterator[str]:
    """From the text as it is now, to which a person may have added links."""
    revised = (Article(c.path, c.after, "", None) for c in draft.changes.values() if draft.job == "revise")
    seen = set(filter(None, map(comparable, record.sources_seen or ())))
    for citation in cited_by([*articles, *revised], Blog(site)):
        remark = " (seen in research)" if citation.is_among(seen) else " (not seen in research)"
        yield citation.written + ("" if record.sources_seen is None else remark)


def _diff_blocks(changes: str) -> Iterator[str]:
    """A code block would not wrap, and a line of prose is a whole paragraph."""
    for line in filter(str.strip, changes.split("\n")):
        # The lines around a change are quoted, or a list item among them would look like a removal.
        yield f"> {plain(line)}" if line.startswith(" ") else as_code(line)
