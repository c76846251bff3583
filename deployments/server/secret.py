"""The secret without which the project's server answers nobody."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from editdesk.files import read_text, state_folder, write_atomically

SERVER_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"
CLIENT_VARIABLE = "PREFECT_API_AUTH_STRING"
_PREFIX = "editdesk:edk1_"
"""A user name, as Prefect expects, and then the mark by which `redact` knows the password."""


def server_secret(project: Path) -> str:
    """The owner's, or else the project's own. That one lasts, so a browser stays logged in."""
    if chosen := os.environ.get(SERVER_VARIABLE):
        return chosen
    path = state_folder(project) / "secret"
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and (secret := read_text(path).strip())):
            secret = _PREFIX + secrets.token_hex(24)
            write_atomically(path, secret + "\n", mode=0o600)
        path.chmod(0o600)
    return secret


def is_generated(secret: str) -> bool:
    return secret.startswith(_PREFIX)
