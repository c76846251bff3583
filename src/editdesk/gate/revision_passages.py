"""A whole article as the passages of a revision, and the article that an answer makes of it.

An id is `ja:title` for a value of the front matter, and `ja#1a2b3c4d` for a passage of the text.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from editdesk.blog.form.keys import Key
from editdesk.blog.form.writer import with_entry
from editdesk.front_matter import Entry, read_front_matter
from editdesk.gate.passages import Passage, Passages, is_nested, spliced
from editdesk.redaction import one_line, quoted, redact, unmasked


def all_passages(language: str, text: str, fixed: str, keys: Iterable[Key]) -> list[Passage]:
    """`text` is in the agent's form. A language that has no text yet gets one empty passage to fill."""
    front = read_front_matter(fixed)
    file = f"{language}.md"
    names = (key.name for key in keys if key.kind != "table")
    values = [Passage(f"{language}:{name}", file, 0, 0, front.text(name)) for name in names]
    return [*values, *_blocks(language, text, fixed)]


def is_revision(ids: Iterable[str]) -> bool:
    """The ids of a repair have neither of these signs."""
    return any(re.search("[:#]", name) for name in ids)


def with_changes(language: str, text: str, answers: Mapping[str, str]) -> str:
    """A passage that has no answer keeps its bytes, since the agent never retypes it."""
    blocks = _blocks(language, text, text)
    text = spliced(text, {p: _in_place_of(p, answers[p.id]) for p in blocks if p.id in answers})
    for name, answer in answers.items():
        if (key := name.removeprefix(f"{language}:")) != name:
            old = read_front_matter(text).get(key) or Entry("")
            value = " ".join(unmasked(answer, ", ".join(old.items)).split("\n")).strip()
            if value and value != ", ".join(old.items):
                text = with_entry(
                    text, key, Entry(re.split(r"\s*[,、]\s*", value) if old.kind == "list" else value)
                )
    return text


def change_lines(file: str, before: str, after: str) -> Iterator[str]:
    """For a message, a line on each run of passages that has changed. The front matter counts as one."""
    old, new = ([p.text for p in (one.front, *one)] for one in (Passages("", before), Passages("", after)))
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            was, now = (redact("\n\n".join(run)) for run in (old[start:end], new[new_start:new_end]))
            above = one_line(old[start - 1], 60) if start else ""
            yield quoted({"file": file, "passage_above": above, "was": was, "now": now})


def _blocks(language: str, text: str, fixed: str) -> list[Passage]:
    file = f"{language}.md"
    end = text.count("\n") + 1
    found = [evolve(p, id=f"{language}#{p.id[:8]}") for p in Passages(file, text, fixed)]
    return found or [Passage(f"{language}#", file, end, end - 1, "")]


def _in_place_of(passage: Passage, answer: str) -> str:
    """The answer may be another kind of block, so it is given no marker. Only a lost indent is put back."""
    old = passage.text
    new = re.sub(r"\A(?:[ \t]*\n)+", "", unmasked(re.sub(r"\r\n?", "\n", answer), old).rstrip())
    if new.strip() == old.strip():
        return old
    if new[:1].strip():
        new = old[: len(old) - len(old.lstrip(" \t"))] + new
    if new.count("\n\n") <= old.count("\n\n") or is_nested(passage):
        return new
    # A new block must not run into a neighbour that had no blank line between it and the passage.
    return "\n" * passage.joins[0] + new + "\n" * passage.joins[1]
