"""The front matter that a new or a revised article gets on its blog."""
