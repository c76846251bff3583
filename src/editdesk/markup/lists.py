"""What an article may use: the built-in lists, and a site's additions."""

from editdesk.markup.dialect import Dialect
from editdesk.markup.elements import PHRASING, names
from editdesk.markup.mdx.javascript import EXPRESSIONS
from editdesk.markup.sightings import ListName, Use
from editdesk.policy.config import Gate

BUILT_IN: dict[ListName, frozenset[str]] = {
    "elements": PHRASING
    | names(
        "blockquote caption code col colgroup dd details div dl dt figcaption figure h1 h2 h3 h4 h5 h6 hr "
        "kbd li ol p pre s samp summary table tbody td tfoot th thead time tr u ul var"
    ),
    "attributes": names(
        "align alt cite class classname colspan datetime dir height href id lang loading markdown name open "
        "rel rowspan scope src start target title width"
    ),
    "schemes": names("http https mailto"),
}
_NEVER_PROPOSED: dict[ListName, frozenset[str]] = {
    "elements": names(
        "animate applet base body button embed form frame frameset head html input link meta object "
        "plaintext script select set style template textarea title xmp"
    ),
    "attributes": names("action dangerouslysetinnerhtml formaction http-equiv srcdoc"),
    "schemes": names("blob data file javascript vbscript"),
    "components": names(f"{EXPRESSIONS} include_relative param script style"),
}


class Lists:
    def __init__(self, gate: Gate, dialect: Dialect) -> None:
        self._names: dict[ListName, frozenset[str]] = {
            name: built_in | {item.lower().rstrip(":") for item in getattr(gate, name)}
            for name, built_in in BUILT_IN.items()
        }
        calls = dialect.templates.built_in if dialect.templates else frozenset()
        self._names["components"] = calls | {*gate.components, *[EXPRESSIONS] * gate.expressions}
        self._names["imports"] = frozenset(gate.imports)

    def has(self, list: ListName, name: str) -> bool:
        return (name.lower() if list in BUILT_IN else name) in self._names[list]

    def allow(self, use: Use) -> bool:
        return self.has(use.list, use.name)


def may_propose(use: Use) -> bool:
    """That an owner once wrote a script by hand is no reason to let the agent write one."""
    is_handler = use.list == "attributes" and use.name.startswith("on")
    return not is_handler and use.name.lower() not in _NEVER_PROPOSED.get(use.list, ())
