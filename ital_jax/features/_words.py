"""Texts as the words and the runs of characters in them. This needs no pretrained model, and suits any script."""

import hashlib
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse

from ital_jax.features._cache import cached
from ital_jax.features._sparse import sparse_axes

_MOST_WIDTH = 384
_MOST_TERMS = 2**14  # of each of the two kinds
_MOST_TEXTS, _MOST_CHARACTERS = 10_000, 2_000_000  # in the sample that is fitted
_RUN_LENGTHS = (3, 4, 5)
_SYLLABLE = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese


def split_words(texts: list[str]) -> list[list[str]]:
    """Each text's words in lower case. A punctuation mark, a symbol and a Chinese character are each a word."""
    texts = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    alone = {
        ord(character): f" {character} "
        for character in set().union(*texts)
        if unicodedata.category(character)[0] in "PS" or _SYLLABLE.match(character)
    }
    return [text.translate(alone).split() for text in texts]


def sample_texts(texts: Iterable[str], most: int) -> list[str]:
    """At most `most` of the distinct texts, at random. Their order in `texts` does not matter."""
    distinct = sorted(set(texts) - {""})
    return [distinct[row] for row in np.random.default_rng(0).permutation(len(distinct))[:most]]


class _Counts(NamedTuple):
    """How often each of `terms` occurs in each text."""

    terms: pd.Index
    matrix: sparse.csr_array


def _count(lists: list[list[str]]) -> _Counts:
    codes, terms = pd.factorize(np.array(list(itertools.chain.from_iterable(lists)), object))
    rows = np.repeat(np.arange(len(lists)), [len(terms) for terms in lists])
    matrix = sparse.csr_array((np.ones(len(codes), np.float32), (rows, codes)), (len(lists), len(terms)))
    return _Counts(pd.Index(terms, object), matrix)


def _runs(word: str) -> list[str]:
    word = f" {word} "
    return [word[start : start + length] for length in _RUN_LENGTHS for start in range(len(word) - length + 1)]


def _count_terms(texts: list[str]) -> tuple[_Counts, _Counts]:
    """The counts of words and pairs of words, and those of runs of characters. Each distinct word is cut up once."""
    split = split_words(texts)
    words, pairs = _count(split), _count([list(map(" ".join, itertools.pairwise(words))) for words in split])
    runs = _count([_runs(word) for word in words.terms])
    return (
        _Counts(words.terms.append(pairs.terms), sparse.hstack([words.matrix, pairs.matrix], "csr")),
        _Counts(runs.terms, words.matrix @ runs.matrix),
    )


def _inverse_frequencies(counts: _Counts) -> pd.Series:
    """The weight of each of the commonest terms. A pair of words must occur in two texts."""
    texts = pd.Series(np.bincount(counts.matrix.indices, minlength=len(counts.terms)), counts.terms)
    is_pair = np.array([" " in term[1:-1] for term in counts.terms], bool)
    kept = texts[(texts > 1) | ~is_pair].sort_values(ascending=False, kind="stable").iloc[:_MOST_TERMS]
    return 1 + np.log((1 + counts.matrix.shape[0]) / (1 + kept))


def _tf_idf(counts: _Counts, weights: pd.Series) -> sparse.csr_array:
    """(1 + log count) × weight for the terms that have a weight, in rows of unit length."""
    columns = weights.index.get_indexer(counts.terms)
    known = np.flatnonzero(columns >= 0)
    choose = sparse.csr_array(
        (weights.to_numpy()[columns[known]], (known, columns[known])), (len(columns), len(weights))
    )
    damped = counts.matrix.copy()
    damped.data = 1 + np.log(damped.data)
    rows = damped @ choose
    rows.data /= np.repeat(np.sqrt((rows * rows).sum(1)), np.diff(rows.indptr))
    return rows.astype(np.float32)


class WordFeatures:
    """TF-IDF of words, pairs of words and runs of 3 to 5 characters, reduced by a truncated SVD.

    It is fitted to a bounded sample of the pool when it is first called. Results are cached on disk by content.

    Args:
        pool: The texts from which the terms, their weights and the SVD come.

    Attributes:
        width: The number of features: 384, or the number of texts that are fitted if that is less.

    Examples:
        >>> words = WordFeatures(["the parcel is late", "a broken screen", "wrong size"])
        >>> late, parcels, screen = words(["the parcel is late", "late parcels", "broken screens"])
        >>> bool(late @ parcels > late @ screen)
        True
    """

    def __init__(self, pool: Iterable[str]) -> None:
        sample = sample_texts(pool, _MOST_TEXTS)
        fitting = int(np.searchsorted(np.cumsum([len(text) for text in sample]), _MOST_CHARACTERS))
        self._sample = sample[: max(fitting, _MOST_WIDTH)]
        self._recipe = f"words 1 {hashlib.sha256(json.dumps(self._sample).encode()).hexdigest()}"
        self.width = max(min(len(self._sample), _MOST_WIDTH), 1)

    def __call__(self, texts: list[str]) -> Float[np.ndarray, "texts width"]:
        """A row of unit length for each text, or of zeros if it shares no term with the pool."""
        return cached(self._recipe, json.dumps(texts).encode(), lambda: self._encode(texts))

    @cached_property
    def _fitted(self) -> tuple[list[pd.Series], np.ndarray]:
        counts = _count_terms(self._sample or [""])
        weights = [_inverse_frequencies(part) for part in counts]

        def axes() -> np.ndarray:
            return sparse_axes(sparse.hstack(list(map(_tf_idf, counts, weights)), "csr"), self.width, iterations=2)

        return weights, cached(f"axes of {self._recipe}", b"", axes)

    def _encode(self, texts: list[str]) -> np.ndarray:
        weights, basis = self._fitted
        rows = sparse.hstack(list(map(_tf_idf, _count_terms(texts), weights)), "csr") @ basis
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
