"""The data sets that need no file."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from spanfuse.datasets import make_noisy_classes, make_swiss_roll

_GENERATED: dict[str, Callable[..., tuple[Any, Any]]] = {
    "swiss-roll": make_swiss_roll,
    "swiss-roll-angle": partial(make_swiss_roll, n_classes=None, noise=0.1),
    "noisy-classes": partial(make_noisy_classes, 2000),
}
BUNDLED = ("breast-cancer", "diabetes", "digits", "iris", "wine", *_GENERATED)


def bundled(name: str) -> pd.DataFrame:
    """Return a bundled data set, with its target as the last column."""
    from sklearn import datasets

    if name in _GENERATED:
        X, y = _GENERATED[name](random_state=0)
        return pd.DataFrame(X).add_prefix("x").assign(target=y)
    return getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True).frame
