"""The Prefect server that a command talks to, and the project's own."""
