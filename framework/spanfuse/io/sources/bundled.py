"""The data sets that need no file. A generated one takes arguments, as in `swiss-roll(n_samples=500)`."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from spanfuse.datasets import make_noisy_classes, make_swiss_roll
from spanfuse.errors import DataError


def _make_blobs(**arguments: Any) -> Any:
    from sklearn.datasets import make_blobs

    return make_blobs(**arguments)


_GENERATED: dict[str, Callable[..., tuple[Any, Any]]] = {
    "blobs": _make_blobs,
    "swiss-roll": make_swiss_roll,
    "swiss-roll-angle": partial(make_swiss_roll, n_classes=None, noise=0.1),
    "noisy-classes": partial(make_noisy_classes, n_samples=2000),
}
BUNDLED = ("breast-cancer", "diabetes", "digits", "iris", "wine", *_GENERATED)


def is_bundled(text: str) -> bool:
    """Tell whether a text names a bundled set, with underscores or hyphens."""
    name, bracket, _ = text.partition("(")
    return name.replace("_", "-") in (
        _GENERATED if bracket and text.endswith(")") else () if bracket else BUNDLED
    )


def bundled(text: str) -> pd.DataFrame:
    """Return a bundled data set, with its target as the last column."""
    from sklearn import datasets

    name, _, arguments = text.partition("(")
    if (name := name.replace("_", "-")) not in _GENERATED:
        return getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True).frame
    try:
        call: Any = ast.parse(f"make({arguments or ')'}", mode="eval").body
        if call.args:
            raise TypeError("name each argument, as in n_samples=500")
        X, y = _GENERATED[name](
            **{"random_state": 0} | {one.arg: ast.literal_eval(one.value) for one in call.keywords}
        )
    except (AttributeError, MemoryError, SyntaxError, TypeError, ValueError) as error:
        raise DataError(f"Cannot generate {text}: {error}") from None
    return pd.DataFrame(X).add_prefix("x").assign(target=y)
