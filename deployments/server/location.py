"""Where a project's records are. Finding that out needs neither Prefect nor an HTTP client."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from editdesk.errors import UsageError
from editdesk.files import state_folder, write_atomically

_MOVES_DATABASE = re.compile(r"(?i)PREFECT_(?:SERVER|API)_DATABASE_(?:CONNECTION_URL|DRIVER|NAME)")


def prefect_home(project: Path) -> Path:
    return project / ".editdesk" / "prefect"


def database_file(project: Path) -> Path:
    """Prefect's default cuts the path off at a question mark, so existing projects have their file there."""
    return Path(str(prefect_home(project) / "prefect.db").partition("?")[0])


def has_records(project: Path) -> bool:
    return bool(os.environ.get("PREFECT_API_URL")) or prefect_home(project).exists()


def own_database(project: Path) -> Path | None:
    """The project's SQLite file, which may not exist yet. None if the records are kept anywhere else."""
    serve = _running_serve(project)
    if (url := os.environ.get("PREFECT_API_URL")) and not _is_at(serve, url):
        return None
    # A `serve` that is up knows best, since it may have been started with other variables.
    return database_file(project) if serve.get("has_own_file", uses_own_file()) else None


def uses_own_file() -> bool:
    """Whether a server that this process starts keeps its data in the project's SQLite file."""
    return not any(_MOVES_DATABASE.fullmatch(name) and value for name, value in os.environ.items())


def address_of_serve(project: Path) -> str | None:
    return _running_serve(project).get("api_url")


def running_address(project: Path) -> str | None:
    """That of the owner's own server, or else of the project's `serve`."""
    return os.environ.get("PREFECT_API_URL") or address_of_serve(project)


def secret_of_serve(project: Path, api_url: str) -> str | None:
    """None unless the project's `serve` is at that address, so that no other server is sent its secret."""
    serve = _running_serve(project)
    return serve.get("secret") if _is_at(serve, api_url) else None


@contextlib.contextmanager
def as_only_serve(project: Path) -> Iterator[None]:
    try:
        lock = FileLock(state_folder(project) / "serve.lock").acquire(timeout=1)
    except Timeout:
        raise UsageError(f"`editdesk serve` is running for {project} already. Stop that one first.") from None
    with lock:
        try:
            yield
        finally:
            (project / ".editdesk" / "serve.json").unlink(missing_ok=True)


def announce_serve(project: Path, api_url: str, secret: str) -> None:
    news = {"format": 1, "api_url": api_url, "secret": secret, "has_own_file": uses_own_file()}
    write_atomically(state_folder(project) / "serve.json", json.dumps(news), mode=0o600)


def _is_at(serve: dict[str, Any], api_url: str) -> bool:
    url = api_url.rstrip("/")
    return serve.get("api_url") in (url, url.replace("//localhost:", "//127.0.0.1:"))


def _running_serve(project: Path) -> dict[str, Any]:
    """The file can outlive `serve`, so its lock decides whether it still counts."""
    path = project / ".editdesk" / "serve.json"
    with contextlib.suppress(FileNotFoundError):
        text = path.read_text()
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0):
                path.unlink(missing_ok=True)
        except Timeout:
            return dict(json.loads(text))
    return {}
