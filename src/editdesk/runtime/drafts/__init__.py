"""Drafts and their reviews on a Prefect server."""
