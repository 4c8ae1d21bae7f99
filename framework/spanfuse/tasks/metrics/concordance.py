"""How often, of two rows, the one with the earlier event has the higher risk."""

from itertools import product

import numpy as np

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.tasks.risk_sets import FollowUp

NO_PAIR = "no pair of rows can be compared, which takes an event that another row outlasts"


def concordance(
    risk: Floats,
    truth: FollowUp,
    weight: Floats | None = None,
    emphasis: Floats | None = None,
    is_case: Bools | None = None,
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
        For each row, a further factor on the pairs that are compared at its time, which counts twice where
        the other row outlasts it. The inverse chances of being observed give Uno's C.
    is_case : array, optional
        Under competing risks, the rows whose event counts. A row with another event never has this one, and
        so is compared with every case, as Wolbers et al. propose.

    Returns
    -------
    float
        NaN if no pair can be compared.
    """
    weight = np.ones(len(risk)) if weight is None else weight
    emphasis = np.ones(len(risk)) if emphasis is None else emphasis
    cases = weight * emphasis * (truth.event if is_case is None else is_case)
    right, total = count_pairs(risk, truth, cases * emphasis, weight)
    if is_case is not None:
        # With time reversed, the rows whose other event came first are those that outlast a case.
        rivals = weight * emphasis * (truth.event & ~is_case)
        more = count_pairs(risk, FollowUp(-truth.time, ~truth.event | is_case, truth.stratum), cases, rivals)
        right, total = right + more[0], total + more[1]
    return right / total if total else np.nan


def count_pairs(risk: Floats, truth: FollowUp, leading: Floats, trailing: Floats) -> tuple[float, float]:
    """Weigh the pairs of a row and one that is at risk at its time: those ranked rightly, and all of them.

    A pair counts as the first row's `leading` weight times the other's `trailing` one.
    """
    # A row that is censored at the time of an event has outlasted it.
    moments, at = np.unique(truth.time, return_inverse=True)
    ends, ranks = 2 * at + ~truth.event, np.unique(risk, return_inverse=True)[1]
    # The rows that outlast an event count, less those that enter only then or later.
    sides = [(1, ends)] + (
        [] if truth.entry is None else [(-1, 2 * moments.searchsorted(truth.entry, "right") - 1)]
    )
    right = total = 0.0
    for stratum, (sign, keys) in product(np.unique(truth.stratum), sides):
        rows = np.flatnonzero(truth.stratum == stratum)
        rows = rows[np.argsort(-keys[rows], kind="stable")]
        n_later = np.searchsorted(-keys[rows], -ends[rows])
        right += sign * float(leading[rows] @ _outranked(ranks[rows], trailing[rows], n_later))
        total += sign * float(leading[rows] @ np.r_[0, np.cumsum(trailing[rows])][n_later])
    return right, total if total > 1e-12 * leading.sum() * trailing.sum() else 0.0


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
