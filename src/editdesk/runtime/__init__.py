"""What editdesk needs of Prefect: claims, liveness, the record store, and steps as tasks."""
