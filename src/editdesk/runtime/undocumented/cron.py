"""The copy of croniter that Prefect itself checks and fires schedules with.

Other cron libraries disagree with it. Its file is loaded by itself, because importing Prefect takes a second
and fixes Prefect's settings before a command has made them.
"""

import functools
import importlib.util
from pathlib import Path
from typing import Any


@functools.cache
def load_croniter() -> Any:
    package: Any = importlib.util.find_spec("prefect")
    path = Path(package.origin).with_name("_vendor") / "croniter" / "croniter.py"
    spec: Any = importlib.util.spec_from_file_location("prefect_croniter", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.croniter
