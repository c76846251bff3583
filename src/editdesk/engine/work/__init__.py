"""What the agent is asked, and the values that pass from step to step."""
