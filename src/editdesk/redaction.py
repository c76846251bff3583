"""Key-shaped strings: how to find them, and how to keep them out of anything stored or shown."""

import json
import re

SECRET = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        sk-ant-[A-Za-z0-9_-]{16,}
      | edk1_[0-9a-f]{48}
      | sk-(?:proj-[A-Za-z0-9_-]{32,}|[A-Za-z0-9]{32,})
      | [sr]k_live_[A-Za-z0-9]{16,}
      | gh[pousr]_[A-Za-z0-9]{30,}
      | github_pat_[A-Za-z0-9_]{40,}
      | glpat-[A-Za-z0-9_-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | AIza[A-Za-z0-9_-]{35}
      | xox[abprs]-[A-Za-z0-9-]{20,}
      | -----BEGIN[A-Z ]{0,20}PRIVATE\ KEY-----[A-Za-z0-9+/=\s]*
    )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@\"]{1,200}:[^/\s@\"]{1,500}@")
_HIDDEN = re.compile(f"{SECRET.pattern}|{_URL_PASSWORD.pattern}", re.VERBOSE)
_CONTROL = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def redact(text: str) -> str:
    """`text` without secrets, and without the control characters that would steer a terminal."""
    return _URL_PASSWORD.sub("[redacted]@", SECRET.sub("[redacted]", _CONTROL.sub("", text)))


def masked(text: str) -> str:
    """For a text that must come back whole: each secret becomes a numbered stand-in."""
    masks = _masks(text)
    return _HIDDEN.sub(lambda found: masks[found[0]], text)


def unmasked(text: str, original: str) -> str:
    """Puts back what `masked` took out of `original`."""
    for secret, mask in _masks(original).items():
        text = text.replace(mask, secret)
    return text


def quoted(value: object) -> str:
    """Masked texts as JSON that cannot end a code fence, and that `redact` leaves as it is."""
    text = json.dumps(value, ensure_ascii=False).replace("```", "\\u0060" * 3)
    # With its line breaks escaped, `://host:80` and an `@` on the next line look like a password.
    return _URL_PASSWORD.sub(lambda found: found[0].replace("@", "\\u0040"), text)


def _masks(text: str) -> dict[str, str]:
    secrets = dict.fromkeys(_HIDDEN.findall(text))
    return {secret: f"[withheld-{number}]" for number, secret in enumerate(secrets, start=1)}


def one_line(text: str, limit: int = 200) -> str:
    """Untrusted text, made fit to quote in a message."""
    line = " ".join(redact(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
