"""Ids, times, pages and refusals, as the service writes them."""

import operator
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 400, code: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after

    def body(self) -> Json:
        kind = _ERROR_TYPES.get(self.status, "api_error" if self.status >= 500 else "invalid_request_error")
        details = {"details": {"error_code": self.code}} if self.code else {}
        error = {"type": kind, "message": f"{self} (simulated)", **details}
        return {"type": "error", "error": error, "request_id": new_id("req")}


def new_id(prefix: str) -> str:
    return f"{prefix}_simulated{secrets.token_hex(7)}"


def now() -> str:
    """To the millisecond, so that events tie as they do on the service."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_file(name: str | None, kind: str | None, content: bytes) -> Json:
    return {
        "id": new_id("file"),
        "type": "file",
        "filename": name,
        "created_at": now(),
        "mime_type": kind,
        "size_bytes": len(content),
    }


def text_content(text: str) -> Json:
    """The field in which a message or a tool's result holds one text."""
    return {"content": [{"type": "text", "text": text}]}


def age(timestamp: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()


def within(timestamp: str, query: Mapping[str, str]) -> bool:
    moment = datetime.fromisoformat(timestamp)
    bounds = ((compare, query.get(f"created_at[{name}]")) for name, compare in _COMPARISONS.items())
    return all(compare(moment, datetime.fromisoformat(bound)) for compare, bound in bounds if bound)


def page(items: Sequence[Json], query: Mapping[str, str], most: int, page_size: int) -> Json:
    limit = int(query.get("limit", 20))
    if not 1 <= limit <= most:
        raise Refusal(f"limit: must be between 1 and {most}")
    start = int(query.get("page", "page_0").removeprefix("page_"))
    end = start + min(limit, page_size)
    return {"data": items[start:end], "next_page": f"page_{end}" if end < len(items) else None}
