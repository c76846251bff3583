"""What is known of the models without asking the service: their prices, and how they treat effort."""

import re

from editdesk.policy.agent import Model

DEFAULT_EFFORTS = (None, "medium", "high")
"""The service reports a model's default as if somebody had set it, so these say nothing of a choice."""

_PRICES = {
    "claude-opus-5-5": 4,
    "claude-opus-5": 5,
    "claude-opus-4-8": 5,
    "claude-sonnet-5-5": 2,
    "claude-haiku-4-5": 1,
}
"""In dollars for a million tokens of input."""
_ARTICLE = ((250_000, 1.25), (1_500_000, 0.1), (60_000, 5))
"""The tokens that one article is estimated to write to the cache, read from it and put out, each with its
price as a multiple of the price of input."""
_SEARCHES_AND_RUNTIME = 0.13
"""Ten searches and twenty minutes, in dollars."""


def is_named(model_id: str, name: str) -> bool:
    """The service may answer an alias with the dated name of the same model."""
    return model_id == name or model_id.startswith(f"{name}-20")


def takes_effort(model_id: str) -> bool:
    """The service reports an effort even for a model that refuses to be given one."""
    return not model_id.startswith("claude-haiku-4")


def price_of(model_id: str) -> float | None:
    """A model with no known price is given the lowest of its line."""
    name = re.sub(r"-\d{8}$", "", model_id)
    line = [price for known, price in _PRICES.items() if known.split("-")[:2] == name.split("-")[:2]]
    return _PRICES.get(name) or min(line, default=None)


def article_cost(model: Model) -> float | None:
    """In dollars, for a run in which nothing is sent back. It is an estimate, and no measurement."""
    if (price := price_of(model.id)) is None:
        return None
    price *= (2 if model.speed == "fast" else 1) * (1.1 if model.inference_geo == "us" else 1)
    return price * sum(count * factor for count, factor in _ARTICLE) / 1e6 + _SEARCHES_AND_RUNTIME
