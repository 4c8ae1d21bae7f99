"""Groups that tell the target, as batches do when cases and controls were measured apart."""

import numpy as np
import pandas as pd
from scipy.stats import f as f_distribution

from spanfuse.core.notes import warn
from spanfuse.inputs.dataset import Dataset

# Smaller or more numerous groups are subjects, each of which usually has one label.
_FEWEST_ROWS, _MOST_GROUPS = 10, 20
_LEAST_SHARE, _CHANCE = 0.25, 0.001


def warn_of_confounding(data: Dataset) -> None:
    if (groups := data.group_codes) is None:
        return
    n_rows, n_groups = len(groups), len(np.unique(groups))
    if not 1 < n_groups <= min(_MOST_GROUPS, n_rows / _FEWEST_ROWS):
        return
    y = data.task.target(data.y).values if data.task.has_events else data.y
    values = pd.get_dummies(y, dtype=float) if data.task.has_classes else pd.DataFrame(y)
    total, between = values.var().sum(), values.groupby(groups).transform("mean").var().sum()
    share = min(between / total, 1 - 1e-12) if total else 0.0
    ratio = share / (1 - share) * (n_rows - n_groups) / (n_groups - 1)
    if share >= _LEAST_SHARE and f_distribution.sf(ratio, n_groups - 1, n_rows - n_groups) < _CHANCE:
        warn(
            f"the target is confounded with the {n_groups} groups, which explain {share:.0%} of its "
            "variance. If they are batches, a model may learn the batch, and adjusting for it removes signal."
        )
