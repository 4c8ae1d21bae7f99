"""How often, of two rows, the one with the earlier event has the higher risk."""

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.tasks.risk_sets import FollowUp

NO_PAIR = "no pair of rows can be compared, which takes an event that another row outlasts"


def concordance(
    risk: Floats, truth: FollowUp, weight: Floats | None = None, emphasis: Floats | None = None
) -> float:
    """Harrell's C. Equal risks count half, and rows are compared within their stratum.

    Parameters
    ----------
    risk : array
        Higher for an earlier event.
    truth : FollowUp
    weight : array, optional
        A pair counts as the product of its rows' weights.
    emphasis : array, optional
        A further factor on the pairs in which each row is the earlier.

    Returns
    -------
    float
        NaN if no pair can be compared.
    """
    weight = np.ones(len(risk)) if weight is None else weight
    leading = weight * truth.event * (1 if emphasis is None else emphasis)
    # A row that is censored at the time of an event has outlasted it.
    ends = 2 * np.unique(truth.time, return_inverse=True)[1] + ~truth.event
    ranks, right, total = np.unique(risk, return_inverse=True)[1], 0.0, 0.0
    for stratum in np.unique(truth.stratum):
        rows = np.flatnonzero(truth.stratum == stratum)
        rows = rows[np.argsort(-ends[rows], kind="stable")]
        n_later = np.searchsorted(-ends[rows], -ends[rows])
        right += float(leading[rows] @ _outranked(ranks[rows], weight[rows], n_later))
        total += leading[rows] @ np.r_[0, np.cumsum(weight[rows])][n_later]
    return float(right / total) if total else np.nan


def _outranked(ranks: Ints, weight: Floats, lengths: Ints) -> Floats:
    """For each row, the weight of those among the first `lengths` that rank lower, and half its equals'.

    Each bit of a length stands for a block of rows, so sorted blocks answer it without visiting the pairs.
    """
    found, span = np.zeros(len(ranks)), ranks.max() + 1
    for bit in range(len(ranks).bit_length()):
        keys = (np.arange(len(ranks)) >> bit) * span + ranks
        order, asking = np.argsort(keys), np.flatnonzero((lengths >> bit) & 1)
        sums, block = np.r_[0, np.cumsum(weight[order])], (lengths[asking] >> bit) - 1
        wanted, keys = block * span + ranks[asking], keys[order]
        below, through = sums[keys.searchsorted(wanted)], sums[keys.searchsorted(wanted, "right")]
        found[asking] += (below + through) / 2 - sums[block << bit]
    return found
