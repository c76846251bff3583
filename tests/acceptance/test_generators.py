"""Whatever the gate passes, the real generator builds: nothing in it runs, and its text is on the page."""

import random

import pytest

from tests.support.awkward import HARMFUL, awkward, tidy
from tests.support.pages import Blog, read

KINDS = ["hugo", "jekyll", "mdx", "mdx-with-plugins"]
TO_A_BUILD = 1000


def passing(blog, chance):
    """Articles without end, each with the texts that its page must have."""
    while True:
        if chance.random() < 0.1:
            typed, texts = tidy(chance)
            article = blog.from_agent(typed)
            assert blog.objections(article) == [], f"This would cost a turn:\n{typed}"
        else:
            typed, texts = awkward(chance, blog.kind)
            article = chance.choice([blog.from_agent, blog.as_it_is])(typed)
            if blog.objections(article):
                continue
        yield article, texts


def assert_sound(kind, seed, count, folder, program):
    blog = Blog(kind, folder)
    source = passing(blog, random.Random(f"{kind} {seed}"))
    batch = [next(source) for _ in range(count)]

    pages = blog.pages([article for article, _ in batch], program)

    for (article, texts), page in zip(batch, pages, strict=True):
        shown, effects = read(page)
        assert effects == [], article.text
        assert [text for text in texts if text not in shown] == [], article.text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5000 // TO_A_BUILD))
@pytest.mark.parametrize("kind", KINDS)
def test_five_thousand_awkward_articles(kind, seed, tmp_path, program):
    assert_sound(kind, seed, TO_A_BUILD, tmp_path, program)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "bodies"),
    [
        ("hugo", [HARMFUL[0], HARMFUL[1], '{{< param "token" >}}']),
        ("jekyll", [HARMFUL[0], '*x*{: onclick="RAN"}', "{{ site.token }}", "[x](javascript:RAN)"]),
        ("mdx", [HARMFUL[0], "{globalThis.RAN=1}"]),
    ],
)
def test_the_sweep_would_see_what_the_gate_let_through(kind, bodies, tmp_path, program):
    blog = Blog(kind, tmp_path)

    pages = blog.pages([blog.as_it_is(body) for body in bodies], program)

    assert all(read(page)[1] for page in pages)
