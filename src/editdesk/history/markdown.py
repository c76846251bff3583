"""Foreign text as Markdown that shows it as typed. Prefect's UI would render its HTML and load its images."""

import itertools
import re
from collections.abc import Iterator, Sequence

_MARKUP = re.compile(r"[\\`*<>\[\]|&~$]|(?<!\w)_|_(?!\w)")
_WORD = re.compile(r"[!-~]+")
_ADDRESS = re.compile(r"://|www\.|@", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([#=+.):-])")
_HEADING = re.compile(r"#{1,6} +(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


def fenced(text: str) -> str:
    fence = _more_backticks_than(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def as_code(line: str) -> str:
    """Unlike a fenced block, it wraps."""
    ticks = _more_backticks_than(line, 1)
    return f"{ticks} {line} {ticks}"


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def cell(text: str) -> str:
        # Backslashes make text of HTML, images, links and the `|` that would start another cell.
        markup = r"[\\`*<>\[\]|&~!@]|:(?=//)|(?<=www)\.|(?<!\w)_|_(?!\w)"
        return re.sub(markup, r"\\\g<0>", " ".join(text.split()))

    lines = [columns, ["---"] * len(columns), *([cell(text) for text in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plain(text: str) -> str:
    """One line of text, which wraps. An address becomes code, since a backslash would leave it a link."""

    def inert(word: re.Match[str]) -> str:
        return as_code(word[0]) if _ADDRESS.search(word[0]) else _MARKUP.sub(r"\\\g<0>", word[0])

    return _BLOCK_START.sub(r"\1\\\2", _WORD.sub(inert, " ".join(text.split())))


def paragraphs(text: str) -> str:
    """Each line as it was typed, with its indentation."""
    blocks = (list(lines) for has_text, lines in itertools.groupby(text.split("\n"), _has_text) if has_text)
    return "\n\n".join("\\\n".join(map(_indented, lines)) for lines in blocks)


def readable(article: str) -> str:
    """Headings stand out, code keeps its lines, and prose wraps. A wrong guess at either only looks odd."""
    return "\n\n".join(filter(None, _blocks(iter(article.split("\n")))))


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    prose = []
    for line in lines:
        heading, fence = _HEADING.fullmatch(line), _FENCE.match(line)
        if not (heading or fence):
            prose.append(line)
            continue
        yield paragraphs("\n".join(prose))
        prose = []
        if heading:
            yield f"#### {plain(heading[1])} ####"  # Closed, so that a `#` at the end of the text stays.
        elif fence:
            yield fenced("\n".join([line, *_up_to(fence[1], lines)]))
    yield paragraphs("\n".join(prose))


def _up_to(fence: str, lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip().startswith(fence):
            return


def _has_text(line: str) -> bool:
    return bool(line.strip())


def _indented(line: str) -> str:
    return "&nbsp;" * min(len(line) - len(line.lstrip()), 16) + plain(line)


def _more_backticks_than(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])
