"""The command line. Prefect and the SDK are slow to load, so a command imports them when it runs."""
