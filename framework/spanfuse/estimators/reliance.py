"""How much a model relies on the columns that new rows lack."""

from dataclasses import replace

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.data.batches import in_batches
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable
from spanfuse.data.views import Views
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend

_ROWS = 100


def reliance(model: Model, x: Views) -> str:
    """In words. Noise of each column's own size goes into the missing columns, and then into the others.

    For a linear model, the result is their share of the squared standardised weights.
    """
    x, rng, backend = x.take(np.arange(_ROWS) % len(x)), np.random.default_rng(0), load_backend("numpy")
    noises, are_missing = {}, {}
    for name, known in model.schema.views.items():
        if isinstance(known, TableColumns) and isinstance(x[name], DenseTable):
            values, sources = x[name].values, known.sources()
            if known.ranges is None or x.absent.get(name, np.array(False)).all():
                continue
            is_category = np.isin(sources, list(known.categories))
            sizes = 0.3 * is_category
            sizes[known.ranges.columns] = (known.ranges.high - known.ranges.low) / 5
            # A column of categories is missing if no row has any of them.
            is_given = np.bincount(sources, (values != known.means[sources]).any(axis=0)) > 0
            noises[name], are_missing[name] = sizes * rng.standard_normal(values.shape), ~is_given[sources]

    def scores(with_missing: bool, with_others: bool) -> Floats:
        moved = {
            name: replace(
                x[name],
                values=x[name].values + noise * np.where(are_missing[name], with_missing, with_others),
                # The encoders would put a gap back at its mean.
                gaps=None,
                facts={key: fact for key, fact in x[name].facts.items() if key != "is_lacking"},
            )
            for name, noise in noises.items()
        }
        found = in_batches(model.fitted.decoded, x.replacing(moved, Views(moved)), backend)
        return np.asarray(found - model.task.has_classes * found.mean(axis=1, keepdims=True))

    if not any(own.any() for own in are_missing.values()):
        return ""
    plain = scores(False, False)
    own, others = (np.var(scores(side, not side) - plain, axis=0).sum() for side in (True, False))
    share = own / ((own + others) or 1)
    return f"The missing columns have about {share:.0%} of the columns' influence on this model."
