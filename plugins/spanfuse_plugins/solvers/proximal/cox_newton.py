"""Cox's Hessian as a weighted sum of squares, which coordinate descent can take.

It is a sum of variances over nested risk sets. With the rows taken from the latest, each adds to such a
variance its squared distance from the mean of those before it, as in Welford's update. The diagonal alone
would take thousands of steps where a model nearly separates the events. Under Efron's ties this is close.
"""

import numpy as np

from spanfuse.api import Floats


def decoupled(
    columns: Floats, slopes: Floats, risk: Floats, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Columns and slopes with the same products, and a factor on each row's expected events.

    `columns` has a row for each column, and `slopes` one row. Entries beyond the samples stay as they are.
    """
    columns, slopes, factors = columns.copy(), slopes.copy(), np.empty(len(risk))
    time, _, weight, stratum = targets.T
    order = np.lexsort((-time, stratum))
    for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        hazards = weight[rows] * np.exp(np.maximum(risk[rows] - risk[rows].max(), -600))
        totals, own = np.cumsum(hazards), columns[:, rows]
        own[:, 1:] -= np.cumsum(own * hazards, axis=1)[:, :-1] / totals[:-1]
        columns[:, rows], factors[rows] = own, np.r_[0, totals[:-1]] / totals
        # A stratum's slopes sum to zero, so those still to come are minus those so far.
        slopes[0, rows] -= hazards / totals * np.cumsum(slopes[0, rows])
    return columns, slopes, factors[:, None]
