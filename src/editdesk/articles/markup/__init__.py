"""An article's text, read as its generator reads it: first the templates, then Markdown, then HTML.

Offsets count the bytes of UTF-8, as the Markdown parser does. docs/markup.md gives the reasoning.
"""
