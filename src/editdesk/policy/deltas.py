"""Inherited, final or a delta: how a site's choice turns the base's list into its own."""

from collections.abc import Callable, Iterable, Sequence

from editdesk.policy.config import Delta, Names

Choice = Delta | Sequence[str] | None
Expansion = Callable[[Iterable[str]], Names]


def unique(names: Iterable[str]) -> Names:
    return tuple(dict.fromkeys(names))


def select(base: Sequence[str], choice: Choice, expand: Expansion = unique) -> Names:
    """A delta keeps the base's order and appends."""
    if choice is None:
        return tuple(base)
    if not isinstance(choice, Delta):
        return expand(choice)
    removed = set(expand(choice.remove))
    return unique([*(name for name in base if name not in removed), *expand(choice.add)])


def stale_removals(base: Sequence[str], choice: Choice, expand: Expansion = unique) -> Names:
    """Removals of something that the base does not have: harmless, but often a typo or a leftover."""
    if not isinstance(choice, Delta):
        return ()
    return unique(name for name in choice.remove if set(expand([name])).isdisjoint(base))


def diff(before: Sequence[str], after: Sequence[str], collapse: Expansion = unique) -> Names:
    """Removals, then additions."""
    removed = collapse(name for name in before if name not in after)
    added = collapse(name for name in after if name not in before)
    return (*(f"-{name}" for name in removed), *(f"+{name}" for name in added))
