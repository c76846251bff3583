"""A draft: its states, its folder, the decisions on it and its review page."""
