"""A fix from round to round: which passages it takes on, which go out next, and what has become of each."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import Factory, evolve, frozen

from editdesk.agents.outputs import Output
from editdesk.blog.article import Article
from editdesk.engine.work.values import Repair
from editdesk.gate.claims.verified import Subject, Verified
from editdesk.gate.library import Library
from editdesk.gate.passages import LONGEST, Passage, fitted, quoted_in, spliced
from editdesk.gate.repairs import FileRepairs
from editdesk.git.changes import Change
from editdesk.history.outline import Outline

MOST_RUNS = 3
"""A passage that so many runs have failed to fix is not paid for again until its text changes."""
USUAL_LIMIT = 20
"""How many passages a fix pays for, unless it is given a limit."""
_MOST_IN_A_TURN = 40
_MOST_LISTED = 100


@frozen
class Answer:
    passages: tuple[Passage, ...]
    """Those that were asked for."""
    file: Output | None = None
    texts: Mapping[str, str] = Factory(dict)
    problem: str | None = None
    is_last: bool = False
    """Whether the session can take no further turn."""


@frozen
class FixProgress:
    library: Library
    articles: Mapping[str, Article]
    """By path, the texts that the passages are in."""
    passages: tuple[Passage, ...]
    """Those for the agent."""
    rules: tuple[str, ...] = ()
    """Those whose errors must be gone from a fixed passage."""
    left: tuple[str, ...] = ()
    """The errors that were not sent to the agent, since it cannot fix them."""
    published: Mapping[str, str] = Factory(dict)
    """The blog's own texts, where `articles` have been changed already."""
    by_code: Collection[Passage] = ()
    """Those that the rules' own fixes have changed in `articles`."""
    round: int = 0
    tries: Counter[str] = Factory(Counter)
    repairs: tuple[Repair, ...] = ()
    fixed: Mapping[Passage, str] = Factory(dict)
    """The new text of each passage that the agent has fixed."""
    objections: Mapping[str, str] = Factory(dict)
    """By id, why the last answer for a passage was not accepted."""
    is_cut_short: bool = False
    verified: Verified | None = None
    passed: frozenset[Passage] = frozenset()
    """Those of `fixed` that verify has let pass."""

    @property
    def unverified(self) -> list[Passage]:
        return [passage for passage in self.fixed if passage not in self.passed]

    @property
    def holds(self) -> tuple[str, ...]:
        """Why the fix must wait for a person."""
        if self.unverified:
            return ("Verify has not judged all of the agent's repairs.",)
        return self.verified.holds if self.verified else ()

    @property
    def repaired_texts(self) -> dict[str, str]:
        """By path, those of the files that the agent has been asked about."""
        return {path: self._text_of(path) for path in sorted({passage.file for passage in self.tried})}

    @property
    def tried(self) -> list[Passage]:
        return [passage for passage in self.passages if self.tries[passage.id]]

    @property
    def findings(self) -> tuple[str, ...]:
        """What is left alone."""
        tried = [
            f"{p.file}:{p.first} {p.findings[0]} {self.objections.get(p.id, '')}".strip()
            for p in self.passages
            if p not in self.fixed
        ]
        found = [*tried, *self.left]
        more = [f"There are {len(found) - _MOST_LISTED} more. `editdesk check` lists them all."]
        return (*found[:_MOST_LISTED], *more * (len(found) > _MOST_LISTED))

    @property
    def changes(self) -> list[Change]:
        articles = sorted(self.articles.items())
        found = (Change(path, self.published.get(path, a.text), self._text_of(path)) for path, a in articles)
        return [change for change in found if change.before != change.after]

    def next_turn(self, most_tries: int) -> list[Passage]:
        """As many as one answer can hold, each with what was wrong with the last one."""
        room = LONGEST
        chosen = list[Passage]()
        for passage in self.passages:
            if passage in self.fixed or self.tries[passage.id] >= most_tries:
                continue
            if chosen and (len(passage.text) > room or len(chosen) == _MOST_IN_A_TURN):
                break
            room -= len(passage.text)
            objection = self.objections.get(passage.id)
            chosen.append(evolve(passage, findings=(*passage.findings, *filter(None, [objection]))))
        return chosen

    def after(self, answer: Answer) -> "FixProgress":
        """Runs the gate on each new text."""
        fixed = self.fixed
        objections = dict(self.objections)
        accepted = {}
        files: dict[str, FileRepairs] = {}
        for passage in answer.passages:
            if passage in fixed:
                continue
            if passage.id not in answer.texts:
                objections[passage.id] = f"The last answer was not used. {answer.problem}"
                continue
            if passage.file not in files:
                files[passage.file] = FileRepairs(
                    self.articles[passage.file], fixed, self.library, self.rules
                )
            text = fitted(passage, answer.texts[passage.id])
            if objection := files[passage.file].offer(passage, text):
                objections[passage.id] = f"The last answer was not used. {objection}"
            else:
                accepted[passage] = text
        ids = tuple(passage.id for passage in accepted)
        repairs = self.repairs + ((Repair(answer.file, ids),) if answer.file and ids else ())
        return evolve(
            self,
            round=self.round + 1,
            tries=self.tries + Counter(passage.id for passage in answer.passages),
            repairs=repairs,
            objections=objections,
            fixed={**fixed, **accepted},
            is_cut_short=answer.is_last,
        )

    def judged(self, verified: Verified) -> "FixProgress":
        """Undoes the repairs that verify objects to. An objection that names no place is to all new ones."""
        new = [evolve(passage, text=self.fixed[passage]) for passage in self.unverified]
        undone: dict[str, str] = {}
        for objection in verified.objections:
            named = [p for p in new if quoted_in([objection], [p])] or quoted_in([objection], self.unverified)
            undone |= {p.id: f"The last answer was not used. Verify found: {objection}" for p in named or new}
        fixed = {passage: text for passage, text in self.fixed.items() if passage.id not in undone}
        kept = (
            Repair(one.file, tuple(name for name in one.ids if name not in undone)) for one in self.repairs
        )
        progress = evolve(
            self, fixed=fixed, passed=frozenset(fixed), objections={**self.objections, **undone}
        )
        if undone:
            given = {path: self.articles[path].text for path in progress.repaired_texts}
            left = Subject.of(progress.repaired_texts, given, self.library.blog)
            verified = evolve(verified.on(left), findings=())
        return evolve(progress, repairs=tuple(repair for repair in kept if repair.ids), verified=verified)

    def _text_of(self, path: str) -> str:
        return spliced(
            self.articles[path].text, {p: text for p, text in self.fixed.items() if p.file == path}
        )


def failures_in(records: Iterable[Outline]) -> Counter[str]:
    """By id, how many runs could not fix a passage, or had their repair rejected."""
    return Counter(
        passage.id
        for record in records
        if record.is_finished or any(turn.stop_reason == "refusal" for turn in record.phases)
        for passage in record.passages
        if not passage.mended or (record.review and record.review.decision == "rejected")
    )


def choose(
    passages: Sequence[Passage], limit: int, asked: Collection[str], failures: Counter[str]
) -> list[Passage]:
    """Those that this run has `asked` for stay. One that has failed waits until no other has failed less."""
    fewest = min((failures[passage.id] for passage in passages), default=0)
    due = [p for p in passages if p.id not in asked and failures[p.id] == fewest < MOST_RUNS]
    return [*(passage for passage in passages if passage.id in asked), *due[: max(0, limit - len(asked))]]
