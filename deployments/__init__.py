"""From sites.toml to Prefect deployments, and the server and worker that run them."""
