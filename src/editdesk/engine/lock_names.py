"""What can be claimed."""

from editdesk.files import digest

SPENDING = "spending"


def site_claim(site: str) -> str:
    return f"site-{digest(site)}"


def decision_claim(site: str, key: str) -> str:
    return f"decision-{digest(f'{site} {key}')}"
