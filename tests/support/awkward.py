"""Seeded articles that are made of the things on which parsers disagree."""

import re

HARMFUL = [
    "<script>RAN</script>",
    "<img src=x onerror=RAN>",
    '<img alt="a>b" src="x" onerror="RAN" />',
    "<img/src=x/onerror=RAN>",
    '<b é="`" onclick="RAN">x</b>',
    '<iframe src="&#106;avascript:RAN"></iframe>',
    '<a href=" java&#9;script:RAN">x</a>',
    "<svg\nonload=RAN>",
    "[x](javascript:RAN)",
    "[x](&#106;avascript:RAN y)",
    "[x](<java\tscript:RAN>)",
    "[r]: javascript:RAN\n\n[r]",
    "<javascript:RAN>",
    '*x*{: onclick="RAN"}',
    "{globalThis.RAN=1}",
    "<b title={globalThis.RAN=1}>x</b>",
    "export const x = globalThis.RAN=1",
    '{{< param "token" >}}',
    "{{% param token %}}",
    "{{ site.token }}",
    "{%- include gone -%}",
]
LOOKALIKES = [
    "{{ name }}",
    "${{ secrets.TOKEN }}",
    "{{{ raw }}}",
    "{{}}",
    "{{%s}}",
    "{{< nosuch >}}",
    "{{</* shown */>}}",
    "{{<",
    "{% cache 60 %}",
    "{% raw %}",
    "{% endraw %}",
    "{%",
    '{{ "{{" }}',
    "<!--more-->",
    "<5 ms",
    "a<b and c>d",
    "List<String>",
    "<your-key>",
    "<?php",
    "x << 2",
    "<>",
    "{a: 1}",
    "{:a => 1}",
    "{",
    "}",
    "2 ** 8",
]
"""In code, each must reach the reader as it is."""
IN_PROSE = ["{{ name }}", "{{%s}}", "<5 ms", "a<b and c>d", "List<String>", "<your-key>", "{a: 1}", "{", "<>"]
"""So must these in prose."""
_MARKS = [
    *["``", "`", "`", "```", "~~~", "~~", "\\", "\\\\", "\\`", "\\<", "$", "$$", "|", "*", "**", "_"],
    *["[", "]", "](", ")", "![", "][", '"', "'", "<", ">", "&", "&lt;", "#", ":", "-", "=", "^", "<<"],
    *["\n", "\n", "\n\n", " ", "  \n", "\t", "    ", "<!--", "-->", "[^1]", "「茶」", "word", "import "],
    *["<b>", "</b>", "<div>", "</div>", "<br />", "<br>", "<kbd>", "</kbd>", "<pre>", "</pre>"],
    *["https://a.example/b", "www.a.example", "{.a}", "{: .a}", "{{ site.baseurl }}"],
    *["{% raw %}{% endraw %}", "{{% x.inline %}}{{% /x.inline %}}"],
]
_WRAPPERS = [
    *["`%s`"] * 6,
    *["`` %s ``", "*%s*", "**%s**", "~~%s~~", "$%s$", "$$%s$$", "<b>%s</b>", "<kbd>%s</kbd>", "<!-- %s -->"],
    *["[%s](/a)", '[x](/a "%s")', "![%s](/a.png)", "[x](%s)", '<abbr title="%s">x</abbr>', "\\%s"],
]
_BLOCKS = [
    *["%s"] * 8,
    *["```\n%s\n```", "```js\n%s\n```", "~~~\n%s\n~~~", "````md\n%s\n````"] * 2,
    *[
        "```a b\n%s\n```",
        "# %s",
        "%s\n---",
        "| a | b |\n|---|---|\n| %s | c |",
        "a | b\n-|-\n%s",
        "$$\n%s\n$$",
    ],
    *["<div>\n%s\n</div>", "<div>\n\n%s\n\n</div>", "<details>\n<summary>x</summary>\n\n%s\n\n</details>"],
]
_OWN_BLOCKS = {
    "hugo": [
        "{{< tip >}}\n%s\n{{< /tip >}}",
        "{{< note >}}\n%s\n{{< /note >}}",
        "{{% tip %}}\n%s\n{{% /tip %}}",
        "{{< highlight text >}}\n%s\n{{< /highlight >}}",
    ],
    "jekyll": [
        "{% raw %}\n%s\n{% endraw %}",
        "{% highlight text %}\n%s\n{% endhighlight %}",
        "%s\n{: .a}",
        '<details markdown="1">\n\n%s\n\n</details>',
    ],
    "mdx": [
        "<Callout>\n%s\n</Callout>",
        "<Callout>\n\n%s\n\n</Callout>",
        '<Callout a={1}\n  b="c">%s</Callout>',
    ],
}
_MARGINS = [
    *[("- ", "  "), ("1. ", "   "), ("> ", "> "), ("- x\n\n  ", "  "), ("1. x\n   ", "   ")] * 2,
    *[("    ", "    "), ("  ", "  "), ("  ", ""), ("- ", ""), ("> ", ""), ("1) ", "   "), ("\t", "\t")],
    *[("term\n: ", "  "), ("x[^1]\n\n[^1]: ", "    "), ("1. x\n\n    ", "    "), ("10. x\n\n    ", "    ")],
]


def awkward(chance, kind):
    """A text, and the words that stand alone between its parts. A reader must see each of those."""
    parts = [_blocks(chance, kind.partition("-")[0], 0) for _ in range(chance.randint(1, 2))]
    words = [f"landmark{number}" for number in range(len(parts) + 1)]
    return "\n\n".join(text for pair in zip(words, [*parts, ""], strict=True) for text in pair), words


def tidy(chance):
    """A well-made text with look-alikes in it, and those. The gate must pass it."""
    parts, typed = [], []
    for _ in range(chance.randint(1, 4)):
        code = " ".join(chance.sample(LOOKALIKES + HARMFUL[:4], chance.randint(1, 3)))
        prose = f"so {chance.choice(IN_PROSE)} too"
        shapes = [
            "```\n%s\n```",
            "```sh\n%s\n```",
            "Use `%s` here.",
            "- item\n\n  ```\n  %s\n  ```",
            "> `%s`",
        ]
        shape, text = chance.choice(
            [(chance.choice(shapes), code)] * 3 + [(chance.choice(["%s", "- %s"]), prose)]
        )
        parts.append(shape % text)
        typed.append(text)
    return "\n\nAnd more.\n\n".join(parts), typed


def _blocks(chance, generator, depth):
    text = ""
    for _ in range(chance.randint(1, 2)):
        inner = (
            _blocks(chance, generator, depth + 1) if chance.random() < 0.3 / (1 + depth) else _line(chance)
        )
        block = chance.choice(_BLOCKS + _OWN_BLOCKS[generator]).replace("%s", inner)
        while chance.random() < 0.3:
            first, rest = chance.choice(_MARGINS)
            block = first + re.sub(r"\n", f"\n{rest}", block)
        text += block + chance.choice(["\n", "\n\n", "\n\n"])
    return text.rstrip("\n")


def _line(chance):
    pieces = []
    for _ in range(chance.randint(1, 4)):
        pool = chance.choices([_MARKS, LOOKALIKES, HARMFUL], [5, 2, 2])[0]
        piece = chance.choice(pool)
        if chance.random() < (0.9 if pool is HARMFUL else 0.3):
            piece = chance.choice(_WRAPPERS) % piece
        pieces.append(piece + chance.choice(["", " "]))
    return "".join(pieces)
