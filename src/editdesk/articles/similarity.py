"""TF-IDF cosine on character 2- and 3-grams. It needs no word splitting, so it serves Japanese too."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

_MAX_CHARACTERS = 1000
_ROWS_AT_ONCE = 256


def nearest(
    texts: Sequence[str], queries: Sequence[int], least: float, most: int
) -> Iterator[list[tuple[int, float]]]:
    """For each query (an index into `texts`): the `most` closest others that score `least` or more."""
    # Imported here because it is slow, and a site with no articles never needs it.
    import numpy as np
    from scipy.sparse import csr_array

    columns: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    indices: list[int] = []
    counts: list[int] = []
    starts = [0]
    for text in texts:
        grams = _grams(text)
        indices += map(columns.__getitem__, grams)
        counts += grams.values()
        starts.append(len(indices))
    column = np.array(indices, dtype=np.int32)
    row = np.repeat(np.arange(len(texts)), np.diff(starts))
    rarity = np.log((1 + len(texts)) / (1 + np.bincount(column))) + 1
    weight = np.array(counts) * rarity[column]
    weight /= np.sqrt(np.bincount(row, weight**2))[row]
    vectors = csr_array(
        (weight.astype(np.float32), column, np.array(starts)), shape=(len(texts), len(columns) + 1)
    )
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
