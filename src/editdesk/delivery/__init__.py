"""From a checked text to the blog: the destinations, the checks before paying, and the wait for the page."""
