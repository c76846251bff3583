"""The steps of a run, as Prefect tasks. Each takes values and returns a value."""
