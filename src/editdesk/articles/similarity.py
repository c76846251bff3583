"""TF-IDF cosine on character 2- and 3-grams. It needs no word splitting, so it serves Japanese too."""

import itertools
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

_MAX_CHARACTERS = 1000
_ROWS_AT_ONCE = 256

Close = list[tuple[int, float]]
"""The index and the score of each close text, closest first."""


class Corpus:
    """Counting the n-grams is the slow part, so it is done once. The weights follow for each question."""

    def __init__(self, texts: Iterable[str]) -> None:
        # Imported here and not above because it is slow, and a site with no articles never needs it.
        import scipy.sparse  # noqa: F401

        self._columns: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._indices, self._counts, self._starts = array("i"), array("i"), [0]
        for grams in map(_grams, texts):
            self._indices.extend(map(self._columns.__getitem__, grams))
            self._counts.extend(grams.values())
            self._starts.append(len(self._indices))

    def nearest(self, queries: Sequence[int], least: float, most: int) -> Iterator[Close]:
        """For each text of these: the `most` closest others that score `least` or more."""
        return _nearest(self._indices, self._counts, self._starts, queries, least, most)

    def nearest_to(self, text: str, least: float, most: int) -> Close:
        grams = _grams(text)
        indices = self._indices + array("i", map(self._columns.__getitem__, grams))
        counts, starts = self._counts + array("i", grams.values()), [*self._starts, len(indices)]
        return next(_nearest(indices, counts, starts, [len(starts) - 2], least, most))


def _nearest(
    indices: Sequence[int],
    counts: Sequence[int],
    starts: list[int],
    queries: Sequence[int],
    least: float,
    most: int,
) -> Iterator[Close]:
    import numpy as np
    from scipy.sparse import csr_array

    size, column = len(starts) - 1, np.array(indices, dtype=np.int32)
    row = np.repeat(np.arange(size), np.diff(starts))
    rarity = np.log((1 + size) / (1 + np.bincount(column))) + 1
    weight = np.array(counts) * rarity[column]
    weight /= np.sqrt(np.bincount(row, weight**2))[row]
    vectors = csr_array((weight.astype(np.float32), column, np.array(starts)), shape=(size, len(rarity) + 1))
    transposed = vectors.T.tocsr()

    for first in range(0, len(queries), _ROWS_AT_ONCE):
        batch = np.array(queries[first : first + _ROWS_AT_ONCE])
        for query, scores in zip(batch, (vectors[batch] @ transposed).toarray(), strict=True):
            scores[query] = 0
            close = np.flatnonzero(scores >= least)
            best = close[np.argsort(-scores[close], kind="stable")[:most]]
            yield [(int(index), min(1.0, float(scores[index]))) for index in best]


def _grams(text: str) -> Counter[str]:
    plain = " ".join(unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold().split())
    return Counter(plain[start : start + size] for size in (2, 3) for start in range(len(plain) - size + 1))
