"""What can be locked."""

from editdesk.files import digest

SPENDING = "spending"


def site_lock(site: str) -> str:
    return f"site-{digest(site)}"


def decision_lock(site: str, key: str) -> str:
    return f"decision-{digest(f'{site} {key}')}"
