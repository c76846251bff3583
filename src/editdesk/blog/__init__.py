"""A blog: its articles, conventions, addresses and generator."""
