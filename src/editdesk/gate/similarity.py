"""TF-IDF cosine on character 2- and 3-grams. It needs no word splitting, so it serves Japanese too.

NumPy and SciPy would do this in fewer lines, but together they are over 200 MB to install.
"""

import heapq
import math
import sys
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

_MAX_CHARACTERS = 1000
_UNIT = 2**15
"""Scores are added up as whole numbers, with this as 1. The sum for the longest text fits in 32 bits."""
_COMMON = 32
"""An n-gram is common if it is in more than one of this many texts."""

Close = list[tuple[int, float]]
"""The index and the score of each close text, closest first."""


class Corpus:
    """Counting the n-grams is the slow part, so it is done once."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(texts)
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        """For each n-gram, the texts that hold it. A text is listed once for each time that it does."""
        for index, text in enumerate(self._texts):
            for gram in _grams(text):
                self._places[gram].append(index)
        self._lengths = self._squared_lengths(len(self._texts) + 1)

    def nearest(self, queries: Sequence[int], least: float, most: int) -> Iterator[Close]:
        """For each text of these: the `most` closest others that score `least` or more."""
        size = len(self._texts)
        lengths = [math.sqrt(square) or 1 for square in self._squared_lengths(size)]
        packed = {}
        listed = {}
        for gram, places in self._places.items():
            if len(places) > 1:
                counts = Counter(places)
                # It has the query's share of the rarity too, so that a query only has to add.
                weight = _rarity(size, len(counts)) ** 2 * _UNIT
                weights = [(index, round(count * weight / lengths[index])) for index, count in counts.items()]
                if len(weights) * _COMMON > size:
                    packed[gram] = _as_one_number(weights, size)
                else:
                    listed[gram] = weights
        for query in queries:
            grams = _grams(self._texts[query])
            common = Counter(gram for gram in grams if gram in packed).items()
            total = sum(packed[gram] if count == 1 else packed[gram] * count for gram, count in common)
            scores = array("I", total.to_bytes(4 * size, sys.byteorder)).tolist()
            for gram in grams:
                for index, share in listed.get(gram, ()):
                    scores[index] += share
            scores[query], whole = 0, lengths[query] * _UNIT
            yield _best(enumerate(scores), least, most, whole) if max(scores) >= least * whole else []

    def nearest_to(self, text: str, least: float, most: int) -> Close:
        """The text counts as one more of the corpus, so its n-grams become a little less rare."""
        size = len(self._texts) + 1
        lengths = list(self._lengths)
        products = defaultdict[int, float](float)
        own_length = 0.0
        for gram, count in Counter(_grams(text)).items():
            others = Counter(self._places.get(gram, ()))
            before, after = (_rarity(size, len(others) + more) ** 2 for more in (0, 1))
            own_length += count**2 * after
            for index, other in others.items():
                products[index] += count * other * after
                lengths[index] += other**2 * (after - before)
        scores = (
            (index, products[index] / math.sqrt(own_length * lengths[index])) for index in sorted(products)
        )
        return _best(scores, least, most, 1)

    def _squared_lengths(self, size: int) -> list[float]:
        squares = [0.0] * len(self._texts)
        for places in self._places.values():
            counts = Counter(places).items() if len(places) > 1 else [(places[0], 1)]
            weight = _rarity(size, len(counts)) ** 2
            for index, count in counts:
                squares[index] += count * count * weight
        return squares


def _as_one_number(weights: Iterable[tuple[int, int]], size: int) -> int:
    """Each text has 32 bits of it, so one addition counts a common n-gram for all texts at once."""
    lanes = array("I", bytes(4 * size))
    for index, weight in weights:
        lanes[index] = weight
    return int.from_bytes(lanes, sys.byteorder)


def _best(scores: Iterable[tuple[int, float]], least: float, most: int, whole: float) -> Close:
    bound = least * whole
    best = heapq.nlargest(most, [pair for pair in scores if pair[1] >= bound], key=lambda pair: pair[1])
    return [(index, min(1.0, round(score / whole, 4))) for index, score in best]


def _rarity(size: int, holders: int) -> float:
    return math.log((1 + size) / (1 + holders)) + 1


def _grams(text: str) -> list[str]:
    """NFKC can make one character into eighteen, so the text is cut a second time."""
    words = unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold().split()
    plain = " ".join(words)[: 2 * _MAX_CHARACTERS]
    return [plain[start : start + size] for size in (2, 3) for start in range(len(plain) - size + 1)]
