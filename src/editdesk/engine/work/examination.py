"""What verify is shown in one round, as its assignment. It has none of the writer's messages."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import evolve, frozen

from editdesk.agents.evidence import Evidence, Page
from editdesk.agents.marks import Mark
from editdesk.agents.messages import Assignment, Briefing, Opening, fitting, instructions, json_block
from editdesk.agents.outputs import Output
from editdesk.agents.uploads import FOLDER
from editdesk.gate.claims.sentences import Sentence
from editdesk.gate.claims.sources import BLOG, OwnWords
from editdesk.gate.claims.verified import Subject, Verified
from editdesk.gate.revision_passages import change_lines
from editdesk.policy.handback import Verdict, read_verdict
from editdesk.policy.phases import VERIFY, prompt
from editdesk.policy.plan import PhasePlan
from editdesk.redaction import one_line, quoted, redact

SOURCES = "sources.md"
_ARTICLE = "current.md"
_ROOM_FOR_INDEX = 15_000
_ROOM_FOR_NEW_PAGES = 100_000
_LONG_LINE = re.compile(r"(?m)^.{1000,}")


@frozen
class Examination:
    phase: PhasePlan
    round: int
    basis: Sequence[Output]
    """The files that the texts are made of."""
    subject: Subject
    before: Verified
    briefing: Briefing
    evidence: Evidence
    """What the run had seen when the texts were written."""
    own_words: OwnWords
    given: Mapping[str, str]
    """The texts before the run, if it changes any."""
    request: str = ""
    """Tells verify why they were changed."""
    needs: Sequence[Output] = ()
    is_by_passage: bool = False
    """A fix touches a few lines of many articles, so those are only among its sources."""

    def assignment(self) -> Assignment:
        earlier = self.before.subject.texts if self.before.subject else self.given
        due = self.before.due(self.subject)
        parts = [*self._changes(earlier)] if earlier else [_whole(self.subject.texts)]
        briefing = evolve(self.briefing, proposal="") if self.before.subject else self.briefing
        text = instructions(self.phase, briefing, [*parts, prompt("verdict.md").strip(), _listing(due)])
        needs = () if self.before.subject else self.needs
        return evolve(self._asking(text, due, shows_text=not earlier), needs=needs)

    def second_look(self, verdict: Output, faults: Mapping[str, str]) -> Assignment:
        """`faults` says, by id, what is wrong with the `verdict`. With none, nothing is sent."""
        sentences = [sentence for sentence in self.subject.own if sentence.id in faults]
        lines = [
            "The program has turned down these answers of yours. Judge their sentences again, and no others.",
            *(f"- {sentence.id}: {faults[sentence.id]}" for sentence in sentences),
            "Look at the source again. Give a better quotation if it has one, or else answer unsupported.",
            'Your other answers and findings stand, so give "ok": true unless you have a new finding.',
        ]
        text = "\n\n".join(["\n".join(lines), prompt("verdict.md").strip(), _listing(sentences)])
        return evolve(
            self._asking(text, sentences, shows_text=False), follows=verdict.label, is_void=not faults
        )

    def _asking(self, text: str, sentences: Sequence[Sentence], *, shows_text: bool) -> Assignment:
        return Assignment(
            self.phase,
            self.round,
            text,
            VERIFY.outputs,
            basis=self.basis,
            check=_read,
            news=_news,
            claims=tuple(sentence.id for sentence in sentences),
            opening=functools.cache(lambda: self._opening(shows_text=shows_text)),
        )

    def _opening(self, *, shows_text: bool) -> Opening:
        parts, mounts = [], {}
        if not (shows_text or self.is_by_passage):
            texts = self.subject.texts.items()
            mounts[_ARTICLE] = "\n".join(f"===== {file} =====\n\n{redact(text)}" for file, text in texts)
            parts.append(f"For context, the whole article as it stands now is in {FOLDER}/{_ARTICLE}.")
        text, index = sources_file(self.evidence.pages, self.own_words)
        if text:
            mounts[SOURCES] = text
            listed = fitting((f"- line {line}: {name}" for name, line in index.items()), _ROOM_FOR_INDEX)
            parts.append("\n".join([f"The sources are in {FOLDER}/{SOURCES}. Read or search it.", *listed]))
        else:
            parts.append("No source has been kept for this text.")
        whole = {page.address for page in self.evidence.pages if page.is_whole}
        if "web_fetch" in self.phase.agent.tools:
            unread = fitting(sorted(self.evidence.fetched - whole), _ROOM_FOR_INDEX)
            advice = "Fetch a page that a sentence needs if you lack its text, or have only excerpts."
            parts.append("\n- ".join([advice + " Research also opened these:" * bool(unread), *unread]))
        return Opening("\n\n".join(parts), mounts)

    def _changes(self, earlier: Mapping[str, str]) -> Iterator[str]:
        if self.request:
            yield self.request
        if self.before.subject:
            yield "The text has been worked on since your last verdict. Judge only what has changed since."
            if self.before.findings:
                yield "\n- ".join(
                    ["Check that these findings of yours are put right:", *self.before.findings]
                )
        else:
            yield "Judge only what has changed, and the listed sentences. The rest is not yours to fault."
        lines = [
            line
            for file, text in self.subject.texts.items()
            for line in change_lines(file, earlier.get(file, self.given.get(file, "")), text)
        ]
        yield (
            "\n".join(["No file holds the changes. Each of these lines gives one:", *lines])
            if lines
            else "Nothing has changed."
        )


def _news(evidence: Evidence) -> str:
    """A site may let edit use the web, and a session's files are mounted when it is created."""
    entries = (quoted({"url": page.address, "text": redact(page.text[:30_000])}) for page in evidence.pages)
    lines = fitting(entries, _ROOM_FOR_NEW_PAGES)
    return (
        "\n".join(["The writer has read these pages since. They are material too:", *lines]) if lines else ""
    )


def sources_file(pages: Iterable[Page], own: OwnWords) -> tuple[str, dict[str, int]]:
    """Its text, and the line at which each source begins."""
    by_address: dict[str, list[Page]] = {}
    for page in pages:
        by_address.setdefault(page.address, []).append(page)
    texts = {}
    for address, found in sorted(by_address.items(), key=lambda pair: (not _has_whole(pair[1]), pair[0])):
        name = one_line(address, 2000) + ("" if _has_whole(found) else " (excerpts only)")
        kept = (page.text for page in found if page.is_whole or not _has_whole(found))
        texts[name] = "\n\n".join(sorted(kept))
    texts |= {f"{BLOG} ({one_line(article.file)})": article.text for article in (*own.changed, *own.linked)}
    parts, index, line = [], {}, 1
    for name, text in (texts | dict(own.texts)).items():
        # The tools that read and search a file cut long lines short.
        short = _LONG_LINE.sub(
            lambda found: re.sub(r".{600,800}[ 。]|.{900}", "\\g<0>\n", found[0]), redact(text)
        )
        parts.append(f"===== {name} =====\n\n{short.strip()}\n\n")
        index[name], line = line, line + parts[-1].count("\n")
    return "".join(parts), index


def _has_whole(pages: Iterable[Page]) -> bool:
    return any(page.is_whole for page in pages)


def _whole(texts: Mapping[str, str]) -> str:
    lines = [
        "This is the article as it stands, so look for no file of it. Each line is a block, as a JSON string."
    ]
    for file, text in texts.items():
        lines += ["", f"{file}:", *(quoted(block) for block in redact(text).split("\n\n") if block.strip())]
    return "\n".join(lines)


def _listing(sentences: Sequence[Sentence]) -> str:
    entries = ({"id": one.id, "file": one.file, "text": redact(one.text)} for one in sentences)
    return f"The sentences to judge:\n{json_block(entries)}"


def _read(files: Sequence[Output], mark: Mark) -> tuple[Verdict, bool]:
    """Also says whether it was asked about claims, which a turn of an earlier release was not."""
    return read_verdict({file.name: file.text for file in files}, mark.claims or ()), mark.claims is not None
