"""The gate's rules. Every module here holds one, as `RULE`, and is named after it with `_` for `-`.

The prompt, `gate.severity` and `check --rule` all follow from this folder. A rule's check changes nothing.
"""

import functools
import importlib

from editdesk.gate.rule import Rule
from editdesk.policy.values import RULES


@functools.cache
def rules() -> dict[str, Rule]:
    modules = (importlib.import_module(f"{__name__}.{name.replace('-', '_')}") for name in RULES)
    return {module.RULE.name: module.RULE for module in modules}
