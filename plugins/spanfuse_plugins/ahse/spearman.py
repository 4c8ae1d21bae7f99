"""Spearman redundancy, and the order that trades it against importance, with no columns x columns matrix."""

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Floats, Ints

Ranks = NDArray[np.float32]
"""A row for each column: its centred ranks at length 1, so that inner products are Spearman's rho."""

# How many rows of the correlation matrix exist at once.
_BATCH = 128


def unit_ranks(columns: Floats) -> Ranks:
    from scipy.stats import rankdata

    ranks = np.empty(columns.shape[::-1], dtype=np.float32)
    for start in range(0, len(ranks), _BATCH):
        batch = np.ascontiguousarray(columns[:, start : start + _BATCH].T)
        part = rankdata(batch, axis=1) - (len(columns) + 1) / 2
        lengths = np.linalg.norm(part, axis=1, keepdims=True)
        ranks[start : start + _BATCH] = part / np.where(lengths > 0, lengths, 1)
    return ranks


def redundancy(ranks: Ranks, wanted: Ints) -> Floats:
    """GUM: for each wanted column, its summed |rho| with all the others."""
    sums = np.zeros(len(wanted))
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        correlations = np.abs(ranks[batch] @ ranks.T)
        correlations[np.arange(len(batch)), batch] = 0
        sums[start : start + _BATCH] = correlations.sum(axis=1)
    return sums


def forward_order(importance: Floats, ranks: Ranks) -> Ints:
    """FPFE: each next column has the most importance for its summed |rho| with those before it.

    Columns without importance score 0 throughout, and come last as they were.
    """
    useful = np.flatnonzero(importance > 0)
    ranks, worth = ranks[useful], importance[useful]
    overlap, scores, placed = np.zeros(len(useful)), worth.copy(), np.zeros(len(useful), dtype=bool)
    order = np.empty(len(useful), dtype=np.intp)
    known: dict[int, Ranks] = {}
    for position in range(len(useful)):
        best = order[position] = int(scores.argmax())
        if best not in known:
            # The runners-up are likely to be next, and one matrix product beats many vector ones.
            likely = np.argsort(-scores, kind="stable")[: min(_BATCH, len(useful) - position)].tolist()
            missing = [column for column in likely if column not in known]
            known = {column: known[column] for column in likely if column in known}
            known.update(zip(missing, map(np.copy, np.abs(ranks[missing] @ ranks.T)), strict=True))
        overlap += known.pop(best)
        placed[best] = True
        scores = np.where(placed, -1.0, worth / np.maximum(overlap, 1e-12))
    return np.concatenate([useful[order], np.flatnonzero(importance <= 0)])
