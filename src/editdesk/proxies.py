"""The proxy variables, which every HTTP client in the process and in its children reads."""

import os
import re
from urllib.parse import urlsplit

from editdesk.errors import UsageError

_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")


def prepare_proxies() -> None:
    for name in [name for name in os.environ if name.lower() in _VARIABLES]:
        # Desktop settings write `socks://`, which the clients know only by its version.
        address = os.environ[name] = re.sub(r"(?i)^socks://", "socks5://", os.environ[name])
        if address and not _is_usable(address):
            # The value is left out, since it may hold a password.
            fix = "Write it as socks5://host:port or http://host:port, or unset it."
            raise UsageError(f"{name} names a proxy that editdesk cannot use. {fix}")


def _is_usable(address: str) -> bool:
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        return parts.scheme in ("http", "https", "socks5", "socks5h") and parts.port != 0
    except ValueError:
        return False
