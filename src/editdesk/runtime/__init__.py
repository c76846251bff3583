"""What editdesk needs of Prefect: locks, liveness, the record store, and steps as tasks."""
