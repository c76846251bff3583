"""What MDX adds to Markdown."""
