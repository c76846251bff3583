"""Tool names. `text_editor` is our name for five of the service's built-in tools."""

from collections.abc import Iterable

TEXT_EDITOR = ("read", "write", "edit", "glob", "grep")
BUILT_IN = (*TEXT_EDITOR, "web_search", "web_fetch", "bash")


def expand(names: Iterable[str]) -> tuple[str, ...]:
    """The service's names for `names`, in order and each once."""
    parts = (part for name in names for part in (TEXT_EDITOR if name == "text_editor" else [name]))
    return tuple(dict.fromkeys(parts))


def collapse(names: Iterable[str]) -> tuple[str, ...]:
    """The names that people read: a whole `text_editor` is one tool, where its first part stood."""
    listed = tuple(names)
    if not set(TEXT_EDITOR) <= set(listed):
        return listed
    return tuple(dict.fromkeys("text_editor" if name in TEXT_EDITOR else name for name in listed))


def in_fixed_order(names: Iterable[str]) -> tuple[str, ...]:
    wanted = set(names)
    return (*(name for name in BUILT_IN if name in wanted), *sorted(wanted.difference(BUILT_IN)))
