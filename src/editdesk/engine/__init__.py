"""Attempts, takeover, retries and reservations. Nothing here knows of Prefect; see ports.py."""
