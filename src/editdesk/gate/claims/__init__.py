"""What an article claims, and whether code can confirm the sources that verify gives for it."""
