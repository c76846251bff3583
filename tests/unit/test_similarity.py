"""The quick ways to a score give what its plain definition gives."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.gate.similarity import Corpus

TEXTS = st.text("abc紅茶", max_size=30)


def cosines(texts, query):
    counts = [Counter(t[n : n + size] for size in (2, 3) for n in range(len(t) - size + 1)) for t in texts]
    holders = Counter(gram for one in counts for gram in one)
    rarity = {gram: math.log((1 + len(texts)) / (1 + count)) + 1 for gram, count in holders.items()}
    vectors = [{gram: count * rarity[gram] for gram, count in one.items()} for one in counts]
    lengths = [math.hypot(*vector.values()) or 1 for vector in vectors]
    products = [sum(weight * v.get(gram, 0) for gram, weight in vectors[query].items()) for v in vectors]
    scores = {n: product / lengths[n] / lengths[query] for n, product in enumerate(products) if n != query}
    return pytest.approx({n: score for n, score in scores.items() if score}, abs=3e-4)


@given(st.lists(TEXTS, max_size=8), TEXTS)
def test_a_score_is_the_cosine_of_two_weighted_texts(texts, text):
    every, last = [*texts, text], len(texts)

    [among] = Corpus(every).nearest([last], 1e-9, 99)

    assert dict(among) == cosines(every, last)
    assert dict(Corpus(texts).nearest_to(text, 1e-9, 99)) == cosines(every, last)


def test_rare_and_common_n_grams_add_up_in_a_large_corpus():
    chance = random.Random(1)
    texts = ["".join(chance.choices("abcdefghijklmn", k=40)) for _ in range(200)]

    [close] = Corpus(texts).nearest([7], 1e-9, 999)

    assert dict(close) == cosines(texts, 7)
    assert [score for _, score in close] == sorted(dict(close).values(), reverse=True)


@pytest.mark.parametrize("text", ["aa", "a" * 5000, "ﷺ" * 5000, "".join(map(chr, range(0x4E00, 0x5200)))])
def test_equal_texts_score_one_and_leave_their_neighbour_alone(text):
    [close] = Corpus([text, text, "zz"]).nearest([0], 0.5, 3)

    assert close == [(1, pytest.approx(1, abs=2e-3))]
