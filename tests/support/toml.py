"""Settings as nested dicts, and as the text of a sites.toml."""

import tomlkit


def merged(below, above):
    """A value of None takes its key out."""
    result = dict(below)
    for key, value in above.items():
        both = isinstance(value, dict) and isinstance(below.get(key), dict)
        result[key] = merged(below[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


def to_toml(settings):
    return tomlkit.dumps(settings)
