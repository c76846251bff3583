"""The scripted writer's answer to a list of passages. It knows a remedy for each rule of the gate."""

import json
import re
import unicodedata
from typing import Any

_PASSAGES = re.compile(r"^```json\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_CODE_OR_MARKS = re.compile(r"(`++).*?\1|(\*\*)", re.DOTALL)
_BRACKETS = ("「」", "『』", "（）", "()", "【】", "“”", '""')
_SIMULATED = "(Simulated repair.)"


def answer(message: str, mishap: str | None, flaw: str) -> str:
    found = _PASSAGES.search(message)
    passages: list[Any] = json.loads(found[1]) if found else []
    texts = {passage["id"]: _mended(passage["text"], passage["findings"]) for passage in passages}
    if mishap == "flawed":
        texts = {name: f"{text}\n\n{flaw}" for name, text in texts.items()}
    elif mishap == "missing_id":
        texts.popitem()
    elif mishap == "unknown_id":
        texts["made-up"] = _SIMULATED
    return json.dumps(texts, ensure_ascii=False)


def _mended(text: str, findings: list[str]) -> str:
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
        elif rule:
            text = _SIMULATED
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
        before, words, after = text[:start], text[start + 2 : end].strip(), text[end + 2 :]
        if words[:1] + words[-1:] in _BRACKETS and not re.search(f"[{words[0]}{words[-1]}]", words[1:-1]):
            before, words, after = before + words[0], words[1:-1], words[-1] + after
        # Marks that touch punctuation on the inside need a space, or punctuation too, on the outside.
        before += " " * (_is_punctuation(words[:1]) and before[-1:].isalnum())
        after = " " * (_is_punctuation(words[-1:]) and after[:1].isalnum()) + after
        text = f"{before}**{words}**{after}"
    return text


def _is_punctuation(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "PS"
