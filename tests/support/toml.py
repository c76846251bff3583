"""Settings as nested dicts, and as the text of a sites.toml."""

import json


def merged(below, above):
    """A value of None takes its key out."""
    result = dict(below)
    for key, value in above.items():
        both = isinstance(value, dict) and isinstance(below.get(key), dict)
        result[key] = merged(below[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


def to_toml(settings):
    return "".join(f"{json.dumps(key)} = {_inline(value)}\n" for key, value in settings.items())


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_inline(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
