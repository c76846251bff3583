"""What code makes of verify's answers. A model's word is not evidence."""

import re
from collections.abc import Mapping, Sequence

from editdesk.gate.claims.figures import held_by
from editdesk.gate.claims.quotations import is_long_enough, parts_of
from editdesk.gate.claims.sentences import Sentence
from editdesk.gate.claims.signs import is_utterance
from editdesk.gate.claims.sources import FIRST_HAND, Sighting, Sources, is_same_page
from editdesk.history.record import Claim
from editdesk.policy.handback import ClaimAnswer
from editdesk.redaction import one_line

_LONGEST = 1500
"""The characters that a record keeps of a sentence or a quotation."""
_NEEDS_NOTES = "It tells of an experience, and only the owner's notes can support that."


def confirm(
    sentences: Sequence[Sentence], answers: Mapping[str, ClaimAnswer], sources: Sources, is_second_look: bool
) -> tuple[list[Claim], dict[str, str]]:
    """The claims, and by id what is wrong with each answer that verify could improve."""
    results = []
    for sentence in (one for one in sentences if one.id in answers):
        answer = answers[sentence.id]
        claim = Claim(
            id=sentence.id,
            file=sentence.file,
            text=one_line(sentence.text, _LONGEST),
            verdict=answer.verdict,
            why=one_line(answer.why or "", 600) or None,
        )
        if answer.verdict == "own":
            results.append(_as_own(claim, sentence, is_second_look))
        elif answer.verdict == "unsupported":
            results.append((claim, None))
        else:
            results.append(_as_quoted(claim, sentence, answer, sources))
    return [claim for claim, _ in results], {claim.id: fault for claim, fault in results if fault}


def _as_own(claim: Claim, sentence: Sentence, is_second_look: bool) -> tuple[Claim, str | None]:
    if sentence.is_experience:
        return _overruled(claim, _NEEDS_NOTES)
    if sentence.links:
        return _overruled(claim, "It links to a page, so it needs a quotation from that page.")
    if any(map(is_utterance, sentence.reported)):
        return _doubted(claim, "It gives somebody's words, and no source was given for them.")
    if is_second_look:
        return _doubted(
            claim, "Verify took it for a fact, and called it the writer's own only when that failed."
        )
    return claim, None


def _as_quoted(
    claim: Claim, sentence: Sentence, answer: ClaimAnswer, sources: Sources
) -> tuple[Claim, str | None]:
    url = (answer.url or "").strip()
    quote = answer.quote or ""
    claim = claim.but(url=one_line(url, 2000) or None, quote=one_line(quote, _LONGEST) or None)
    if not (url and is_long_enough(quote)):
        return _doubted(claim, "No source, or no quotation of a few words, was given.")
    sighting = sources.find(url, quote)
    claim = claim.but(url=one_line(sighting.source, 2000), confirmed=sighting.is_found)
    is_trusted = sighting.is_found is None and sources.hide_pages and sources.was_fetched(url)
    if sighting.is_found or is_trusted:
        if shortfall := _shortfall(sentence, answer, sighting, sources):
            return _overruled(claim, shortfall)
        is_read = any(is_same_page(link, url) or sources.was_fetched(link) for link in sentence.links)
        if sentence.links and not (is_read or sighting.is_owners):
            return _doubted(
                claim, "The quotation is not from the page that it links to, which nobody has read."
            )
        return claim, None
    if sighting.is_found is False:
        absent = (part for part in parts_of(quote) if not sources.find(url, part).is_found)
        part = next(absent, None) if len(parts_of(quote)) > 1 else None
        lack = f", which lacks “{one_line(part, 80)}”" if part else ""
        return _doubted(claim, f"The quotation is not in that source{lack}.")
    if not sources.has_notes:
        return claim.but(doubt="The owner's notes could not be read."), None
    if sources.was_fetched(url):
        return claim.but(doubt="The quotation is not in the part of that page which editdesk can read."), None
    if sources.may_be_listed(url):
        return claim.but(doubt="That page was never fetched, and no search result shows the quotation."), None
    return _doubted(claim, "editdesk has not seen the text of that source.")


def _doubted(claim: Claim, doubt: str) -> tuple[Claim, str]:
    return claim.but(doubt=doubt), doubt


def _overruled(claim: Claim, reason: str) -> tuple[Claim, str]:
    return claim.but(verdict="unsupported", why=reason), reason


def _shortfall(sentence: Sentence, answer: ClaimAnswer, sighting: Sighting, sources: Sources) -> str | None:
    """Why a genuine quotation does not support the sentence."""
    quote = answer.quote or ""
    is_first_hand = sighting.source in FIRST_HAND or (sighting.is_owners and sentence.was_experience)
    if sentence.is_experience and not is_first_hand:
        return _NEEDS_NOTES
    for words in sentence.reported:
        is_translated = _is_latin(words) != _is_latin(quote)
        parts = filter(is_long_enough, words.split("…"))  # That sign also stands for code.
        if not is_translated and any(
            sources.find(answer.url or "", part).is_found is False for part in parts
        ):
            return f"The source does not have the words “{one_line(re.sub('…+', '…', words))}”."
    held = held_by(quote)
    if not (missing := [written for value, written in sentence.figures.items() if value not in held]):
        return None
    if answer.verdict == "supported":
        return f"The quotation does not hold {one_line(', '.join(missing))}."
    # A number in words may be a figure of speech, which a translation need not have.
    if re.search(r"\d", "".join(missing)) and not (held and held_by(answer.why or "")):
        return f"Nothing shows from which figures {one_line(', '.join(missing))} is derived, and how."
    return None


def _is_latin(text: str) -> bool:
    """A Japanese text may have many Latin names, and an English one a Greek letter."""
    letters = [character for character in text if character.isalpha()]
    return sum(letter >= "\u0370" for letter in letters) * 5 <= len(letters)
