"""What may be sent: config, deltas, plan and guard. Imports neither Prefect nor the SDK."""
