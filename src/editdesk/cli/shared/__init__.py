"""What several commands need: output, progress and the way to Prefect."""
