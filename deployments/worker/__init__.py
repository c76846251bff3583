"""The worker that runs the deployments, and what it looks after between runs."""
