"""What is known of the models without asking the service: their prices, and how they treat effort."""

import re

from editdesk.policy.agent import Model

DEFAULT_EFFORTS = (None, "medium", "high")
"""The service reports a model's default as if somebody had set it, so these say nothing of a choice."""

_PRICES = {
    "claude-fable-5-2": (8, 0.20),
    "claude-fable-5-1": (10, 0.25),
    **dict.fromkeys(("claude-opus-5-6", "claude-opus-5-5"), (4, 0.20)),
    **{f"claude-opus-{version}": (5, 0.50) for version in ("5", "4-8", "4-7", "4-6", "4-5")},
    **dict.fromkeys(("claude-sonnet-5-6", "claude-sonnet-5-5"), (2, 0.10)),
    "claude-sonnet-5": (2, 0.20),
    "claude-sonnet-4-6": (3, 0.30),
    "claude-haiku-5-5": (0.50, 0.05),  # For a prompt of over 100,000 tokens, which an article's becomes.
    "claude-haiku-4-5": (1, 0.10),
}
"""In dollars for a million tokens: of input, and read from the cache. As listed in December 2026."""
_WRITTEN, _READ, _PUT_OUT = 0.25, 1.5, 0.06
"""The millions of tokens that one article is estimated to write to the cache, read from it and put out."""
VERIFY_SHARE = 0.2
"""How much of an article's cost is estimated to be verify's, and is kept for it of a budget."""
_SEARCHES_AND_RUNTIME = 0.13
"""Ten searches and twenty minutes, in dollars."""


def is_named(model_id: str, name: str) -> bool:
    """The service may answer an alias with the dated name of the same model."""
    return model_id == name or model_id.startswith(f"{name}-20")


def takes_effort(model_id: str) -> bool:
    """The service reports an effort even for a model that refuses to be given one."""
    return not model_id.startswith("claude-haiku-4")


def article_cost(model: Model) -> float | None:
    """In dollars, for a run in which nothing is sent back. It is an estimate, and no measurement.

    A model with no known price is given the lowest of its line.
    """
    name = re.sub(r"-\d{8}$", "", model.id)
    line = [prices for known, prices in _PRICES.items() if known.split("-")[:2] == name.split("-")[:2]]
    if not (prices := _PRICES.get(name) or min(line, default=None)):
        return None
    fresh, cached = prices
    tokens = _WRITTEN * 1.25 * fresh + _READ * cached + _PUT_OUT * 5 * fresh
    factor = (2 if model.speed == "fast" else 1) * (1.1 if model.inference_geo == "us" else 1)
    return tokens * factor + _SEARCHES_AND_RUNTIME
