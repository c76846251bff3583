"""An article's text, read as its generator reads it: first the templates, then Markdown, then HTML.

Offsets count the bytes of UTF-8, as the Markdown parser does. docs/markup.md gives the reasoning.

Patterns repeat possessively, which keeps their time linear. A group that is repeated so is written `(?>...)`,
because Python before 3.11.5 loses its place in any other.
"""
