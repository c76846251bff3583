"""What one session has cost, as the service tells it. The spending limits count these."""

from datetime import datetime

from msgspec import Struct


class Charge(Struct, frozen=True):
    session_id: str
    run: tuple[str, str]
    """Site and key. The session of `doctor --live` has no site."""
    created_at: datetime
    cents: int
    at_most: int
    """What it may come to: its budget while it works or if its cost is not told, and otherwise its cost."""
    is_working: bool
    is_final: bool
