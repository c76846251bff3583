"""The pieces of a text that could take effect, in any dialect."""

import re

_PIECE = re.compile(
    r"""\A(?:im|ex)port\s.*
      | <(script|style|textarea)\b.*?(?:</\1>?|\Z)
      | \{\{.*?(?:\}\}|\Z) | \{%.*?(?:%\}|\Z) | \{.*\} | \{.*
      | <(?=\S)(?>[^<>"']|"[^"]*+"|'[^']*+')*+(?:>|.*)
      | \][(:]\s*+(?!https?:|[/\#.])[^\n]*+""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def markup_in(text: str) -> list[str]:
    """One that is not closed takes in the rest of the text."""
    return [found[0] for found in _PIECE.finditer(text)]


def markup_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _PIECE.finditer(text)]


def without_markup(text: str) -> str:
    """What follows the language of a code fence is markup too."""
    return _PIECE.sub(" ", re.sub(r"(?m)(?<=```)[^`\n]++$", "", text))
