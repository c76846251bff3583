"""The template languages that generators run before Markdown."""
