"""What code makes of verify's answers. A model's word is not evidence."""

from collections.abc import Mapping, Sequence

from editdesk.gate.claims.figures import held_by, stated_in
from editdesk.gate.claims.quotations import is_long_enough, parts_of
from editdesk.gate.claims.sentences import Sentence
from editdesk.gate.claims.sources import Sighting, Sources
from editdesk.history.record import Claim
from editdesk.policy.handback import ClaimAnswer
from editdesk.redaction import one_line

_LONGEST = 1500
"""The characters that a record keeps of a sentence or a quotation."""
_NEEDS_NOTES = "It tells of an experience, and only the owner's notes can support that."


def confirm(
    sentences: Sequence[Sentence], answers: Mapping[str, ClaimAnswer], sources: Sources
) -> tuple[list[Claim], dict[str, str]]:
    """The claims, and by id what is wrong with each answer that verify could improve."""
    results = [_confirmed(one, answers[one.id], sources) for one in sentences if one.id in answers]
    return [claim for claim, _ in results], {claim.id: fault for claim, fault in results if fault}


def _confirmed(sentence: Sentence, answer: ClaimAnswer, sources: Sources) -> tuple[Claim, str | None]:
    claim = Claim(
        id=sentence.id,
        file=sentence.file,
        text=one_line(sentence.text, _LONGEST),
        verdict=answer.verdict,
        why=one_line(answer.why or "", 600) or None,
    )
    if answer.verdict == "unsupported":
        return claim, None
    if answer.verdict == "own":
        if sentence.is_experience:
            return _overruled(claim, _NEEDS_NOTES)
        if sentence.links_out:
            return _overruled(claim, "It links to a page, so it needs a quotation from that page.")
        return claim, None
    url = (answer.url or "").strip()
    quote = answer.quote or ""
    if not (url and is_long_enough(quote)):
        doubt = "No source, or no quotation of a few words, was given."
        return claim.but(url=one_line(url, 2000) or None, quote=one_line(quote) or None, doubt=doubt), doubt
    sighting = sources.find(url, quote)
    source = one_line(sighting.source, 2000)
    claim = claim.but(url=source, quote=one_line(quote, _LONGEST), confirmed=sighting.is_found)
    is_trusted = sighting.is_found is None and sources.hide_pages and sources.was_fetched(url)
    if sighting.is_found or is_trusted:
        shortfall = _shortfall(sentence, answer, sighting, sources)
        return _overruled(claim, shortfall) if shortfall else (claim, None)
    if sighting.is_found is False:
        absent = (part for part in parts_of(quote) if not sources.find(url, part).is_found)
        part = next(absent, None) if len(parts_of(quote)) > 1 else None
        doubt = (
            f"The quotation is not in that source{f', which lacks “{one_line(part, 80)}”' if part else ''}."
        )
    elif not sources.has_notes:
        return claim.but(doubt="The owner's notes could not be read."), None
    elif sources.was_fetched(url):
        return claim.but(doubt="The quotation is not in the part of that page which editdesk can read."), None
    elif sources.may_be_listed(url):
        return claim.but(doubt="That page was never fetched, and no search result shows the quotation."), None
    else:
        doubt = "editdesk has not seen the text of that source."
    return claim.but(doubt=doubt), doubt


def _overruled(claim: Claim, reason: str) -> tuple[Claim, str]:
    return claim.but(verdict="unsupported", why=reason), reason


def _shortfall(sentence: Sentence, answer: ClaimAnswer, sighting: Sighting, sources: Sources) -> str | None:
    """Why a genuine quotation does not support the sentence."""
    quote = answer.quote or ""
    if sentence.is_experience and not sighting.is_owners:
        return _NEEDS_NOTES
    held = held_by(quote)
    missing = [written for value, written in sentence.figures.items() if value not in held]
    if answer.verdict == "derived":
        if not (answer.why or "").strip():
            return "It is said to be derived, and nothing says how."
        return "The quotation has no figure to derive from." if missing and not stated_in(quote) else None
    if missing:
        return f"The quotation does not hold {one_line(', '.join(missing))}."
    for words in sentence.reported:
        is_translated = _is_latin(words) != _is_latin(quote)
        if not is_translated and sources.find(answer.url or "", words).is_found is False:
            return f"The source does not have the words “{one_line(words)}”."
    return None


def _is_latin(text: str) -> bool:
    return all(character < "\u0370" for character in text if character.isalpha())
