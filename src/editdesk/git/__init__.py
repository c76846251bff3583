"""The bare clone of a site's repository, checkouts and merges."""
