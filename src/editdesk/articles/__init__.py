"""Topics, the gate and delivery. Imports neither Prefect nor the SDK."""
