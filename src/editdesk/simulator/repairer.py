"""The scripted writer's answer to a list of passages. It knows a remedy for most rules of the gate."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from editdesk.simulator import writer
from editdesk.simulator.script import Mishap

_CODE_OR_MARKS = re.compile(r"(`++).*?\1|(\*\*)", re.DOTALL)
_BRACKETS = ("「」", "『』", "（）", "()", "【】", "“”", '""')
_SIMULATED = "(Simulated repair.)"


def answer(message: str, mishap: Mishap | None) -> str:
    passages = writer.listed_in(message)
    if any(passage["findings"] for passage in passages):
        texts = {passage["id"]: _repaired(passage["text"], passage["findings"]) for passage in passages}
    else:
        texts = _revised(passages, message)
    if mishap:
        _spoil(texts, passages, mishap)
    return json.dumps(texts, ensure_ascii=False)


def _spoil(texts: dict[str, str], passages: list[Any], mishap: Mishap) -> None:
    for passage in passages:
        name = passage["id"]
        if mishap.language and passage["file"] != f"{mishap.language}.md":
            continue
        if mishap.kind == "flawed" and name in texts:
            texts[name] += f"\n\n{mishap.text}"
        if mishap.kind == "careless":
            for old, new in mishap.replace.items():
                if old in (text := texts.get(name, passage["text"])):
                    texts[name] = text.replace(old, new)
    if mishap.kind == "missing_id":
        texts.popitem()
    elif mishap.kind == "unknown_id":
        texts["made-up"] = _SIMULATED


def _revised(passages: list[Any], message: str) -> dict[str, str]:
    """Adds a block after the last passage of each file, or writes a language that is missing."""
    addition = (
        f"> Simulated: a script added this for the note ({hashlib.sha256(message.encode()).hexdigest()[:6]})."
    )
    texts = {}
    for file, last in {passage["file"]: passage for passage in passages}.items():
        whole = writer.article(file.removesuffix(".md"), message, has_research=False).partition("\n---\n")[2]
        texts[last["id"]] = f"{last['text']}\n\n{addition}" if last["text"] else whole
        unfilled = (p["id"] for p in passages if p["file"] == file and not (p["text"] or last["text"]))
        texts |= {name: "simulated" for name in unfilled if name not in texts}
    return texts


def _repaired(text: str, findings: list[str]) -> str:
    for finding in dict.fromkeys(findings):
        rule = found[1] if (found := re.match(r"\[([a-z-]+)\]", finding)) else None
        if rule == "unrendered-bold":
            text = _with_working_bold(text)
        elif rule == "broken-ending":
            text = re.sub("まし(?=ま[すしせ])|(?<=ます)(?:ました|ません|です|でした|った)", "", text)
            text = text.replace("でしました", "でした").replace("ですった", "だった")
        elif rule in ("dead-link", "unseen-source"):
            address = re.escape(finding.rpartition("«")[2].rstrip("…»"))
            text = re.sub(rf"!?\[([^\]]*)\]\({address}[^)]*\)|<?{address}>?", r"\1", text)
        elif rule == "secret":
            text = re.sub(r"\[withheld-\d+\]", "YOUR_API_KEY", text)
        elif rule == "forbidden" and (phrase := re.search("phrase ['\"](.+)['\"]\\. Reword", finding)):
            text = re.sub(re.escape(phrase[1]), "(Simulated wording)", text, flags=re.IGNORECASE)
        elif rule == "polite-style":
            text = text.replace("だ。", "です。")
        elif rule:
            text = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^<>]*>|\{.*\}", "", text)
        elif figure := re.search(r"is unsupported\..* The page says: \D*(\d+)", finding):
            text = re.sub(r"\d+", figure[1], text, count=1)
        elif not finding.startswith("The last answer"):
            text = f"{text} {_SIMULATED}"
    return text


def _with_working_bold(text: str) -> str:
    """Pairs the marks in their order. One that is left over is dropped."""
    marks = [found.start() for found in _CODE_OR_MARKS.finditer(text) if found[2]]
    if len(marks) % 2:
        last = marks.pop()
        text = text[:last] + text[last + 2 :]
    for start, end in reversed(list(zip(marks[::2], marks[1::2], strict=True))):
        before = text[:start]
        words = text[start + 2 : end].strip()
        after = text[end + 2 :]
        if words[:1] + words[-1:] in _BRACKETS and not re.search(f"[{words[0]}{words[-1]}]", words[1:-1]):
            before, words, after = before + words[0], words[1:-1], words[-1] + after
        # Marks that touch punctuation on the inside need a space, or punctuation too, on the outside.
        before += " " * (_is_punctuation(words[:1]) and before[-1:].isalnum())
        after = " " * (_is_punctuation(words[-1:]) and after[:1].isalnum()) + after
        text = f"{before}**{words}**{after}"
    return text


def _is_punctuation(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "PS"
