"""What verify has found so far. It passes from round to round, so that each judges only what has changed."""

import difflib
import itertools
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Literal

from attrs import Factory, evolve, frozen

from editdesk.blog.blog import Blog
from editdesk.gate.claims.quotations import Searchable
from editdesk.gate.claims.sentences import Sentence, sentences_to_judge
from editdesk.gate.passages import QUOTATION
from editdesk.history.record import Claim
from editdesk.policy.handback import Verdict
from editdesk.redaction import one_line

MOST_SENTENCES = 300
"""One answer has room for no more. An article with more waits for a person."""


@frozen
class Subject:
    """The texts that are judged, by file."""

    texts: Mapping[str, str]
    sentences: Sequence[Sentence]
    """All in them that need a source."""
    own: Sequence[Sentence]
    """Those that this run has written or changed, and must answer for."""

    @classmethod
    def of(
        cls, texts: Mapping[str, str], given: Mapping[str, str], blog: Blog, unsettled: Container[str] = ()
    ) -> "Subject":
        """`given` are the texts before the run. It answers for their `unsettled` sentences too."""
        now = sentences_of(texts, blog)
        before = {name: one for name, one in sentences_of(given, blog).items() if name not in unsettled}
        gone = [sentence for name, sentence in before.items() if name not in now]
        own = [_as_altered(sentence, gone) for name, sentence in now.items() if name not in before]
        return cls(texts, list(now.values()), own)


@frozen
class Verified:
    claims: Mapping[str, Claim] = Factory(dict)
    """By the id of their sentence."""
    subject: Subject | None = None
    """What the run's last verdict was on."""
    findings: tuple[str, ...] = ()
    """That verdict's own objections."""
    remarks: tuple[str, ...] = ()
    checked_by: Literal["code", "verify"] | None = None

    def due(self, subject: Subject) -> list[Sentence]:
        """An unsupported sentence gets no second chance, unless its paragraph has changed."""
        blocks = {sentence.id: sentence.block for sentence in self.subject.own} if self.subject else {}
        reworked = {s.id for s in subject.own if s.block != blocks.get(s.id) and self._is_unsupported(s)}
        return [s for s in subject.own if s.id not in self.claims or s.id in reworked][:MOST_SENTENCES]

    def subject_is(self, texts: Mapping[str, str]) -> bool:
        return self.subject is not None and self.subject.texts == texts

    def on(self, subject: Subject) -> "Verified":
        """Without what was said of sentences that are gone, since a result belongs to its inputs."""
        claims = {s.id: self.claims[s.id] for s in subject.sentences if s.id in self.claims}
        whole = Searchable("\n".join(subject.texts.values()))
        remarks = (r for r in self.remarks if all(map(whole.has, QUOTATION.findall(r))))
        return evolve(self, claims=claims, remarks=tuple(remarks), subject=subject)

    def after(self, verdict: Verdict, claims: Iterable[Claim]) -> "Verified":
        said = dict.fromkeys([*(self.remarks if verdict.ok else self.findings), *verdict.findings])
        judged = {**self.claims, **{claim.id: claim for claim in claims}}
        order = (sentence.id for sentence in (self.subject.sentences if self.subject else ()))
        verified = evolve(self, claims={name: judged[name] for name in order if name in judged})
        return evolve(verified, remarks=tuple(said)) if verdict.ok else evolve(verified, findings=tuple(said))

    @property
    def unsupported(self) -> dict[str, list[Sentence]]:
        """By the finding that the writer is given."""
        found: dict[str, list[Sentence]] = {}
        for sentence in filter(self._is_unsupported, self._own):
            found.setdefault(_finding(self.claims[sentence.id]), []).append(sentence)
        return found

    @property
    def objections(self) -> tuple[str, ...]:
        return (*self.unsupported, *self.findings)

    @property
    def holds(self) -> tuple[str, ...]:
        """Why the text may not be published unattended."""
        doubted = [self.claims[s.id] for s in self._own if s.id in self.claims and self.claims[s.id].doubt]
        found = []
        if doubted:
            first = f"«{one_line(doubted[0].text, 100)}» {doubted[0].doubt}"
            found.append(f"{_some(doubted, 'claim')} could not be confirmed: {first}")
        if unjudged := [sentence for sentence in self._own if sentence.id not in self.claims]:
            found.append(f"{_some(unjudged, 'claim')} went unjudged: «{one_line(unjudged[0].text, 100)}»")
        return tuple(found)

    @property
    def _own(self) -> Sequence[Sentence]:
        return self.subject.own if self.subject else ()

    def _is_unsupported(self, sentence: Sentence) -> bool:
        return sentence.id in self.claims and self.claims[sentence.id].verdict == "unsupported"


def sentences_of(texts: Mapping[str, str], blog: Blog) -> dict[str, Sentence]:
    return {one.id: one for file, text in texts.items() for one in sentences_to_judge(file, text, blog)}


def _finding(claim: Claim) -> str:
    words = re.split("[«»]", claim.text)[0][:150].strip()
    why = one_line(re.sub("[«»]", '"', claim.why or ""), 300)
    fix = "Say only what a source says, or take it out."
    return " ".join(filter(None, [f"{claim.file}: «{words}» is unsupported.", why, fix]))


def _some(items: Sequence[object], noun: str) -> str:
    return f"One {noun}" if len(items) == 1 else f"{len(items)} {noun}s, of which this is the first,"


def _as_altered(sentence: Sentence, gone: Sequence[Sentence]) -> Sentence:
    """A sentence that has only been altered needs no source for the figures that it had."""
    alike = (one for one in gone if one.is_experience or one.figures.keys() & sentence.figures)
    earlier = {one.text: one for one in itertools.islice((o for o in alike if o.file == sentence.file), 20)}
    for text in difflib.get_close_matches(sentence.text, earlier, n=1, cutoff=0.7):
        new = {value: form for value, form in sentence.figures.items() if value not in earlier[text].figures}
        return evolve(sentence, figures=new or sentence.figures, was_experience=earlier[text].is_experience)
    return sentence
