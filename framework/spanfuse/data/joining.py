"""Line views up by their rows' labels."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from spanfuse.core.arrays import Bools
from spanfuse.data.frames import is_pandas
from spanfuse.errors import DataError, listed


def line_up(given: Mapping[Any, Any]) -> dict[str, tuple[Any, Bools]]:
    """Return each view with the rows of all the views, and which of those it did not have."""
    views = {str(name): view for name, view in given.items()}
    labels = {name: _labels(name, view) for name, view in views.items()}
    # As text, which a matrix's labels are. A frame's own are kept for the result.
    texts = {name: own.map(str) for name, own in labels.items()}
    known: dict[str, Any] = {}
    for name, own in texts.items():
        if not own.is_unique:
            raise DataError(
                f"The view {name!r} has more than one row labelled {listed(own[own.duplicated()])}."
            )
        if own.empty:
            raise DataError(f"The view {name!r} has no rows. Leave it out.")
        others = [other for other in texts if other != name and len(texts[other])]
        if others and not any(own.isin(texts[other]).any() for other in others):
            raise DataError(
                f"The view {name!r} shares no row with another. Its labels are like {listed(own[:1])}, and "
                f"those of {others[0]!r} like {listed(texts[others[0]][:1])}."
            )
        # A label that is a number in one view and text in another comes out as the number.
        pairs = zip(own, labels[name], strict=True)
        known |= {text: label for text, label in pairs if isinstance(known.get(text, text), str)}
    title = next((own.name for own in labels.values()), None)
    index, rows = pd.Index(list(known.values()), name=title, tupleize_cols=False), pd.Index(list(known))

    def reindex(view: Any, own: pd.Index) -> Any:
        return (
            view.set_axis(own).reindex(rows).set_axis(index)
            if is_pandas(view)
            else view.reindexed(list(known))
        )

    return {name: (reindex(views[name], own), ~rows.isin(own)) for name, own in texts.items()}


def _labels(name: str, view: Any) -> pd.Index:
    if is_pandas(view):
        return view.index
    if hasattr(view, "reindexed") and view.row_labels() is not None:
        return pd.Index(view.row_labels())
    raise DataError(
        f"The view {name!r} has no labels to join its rows by. Give it as a DataFrame of pandas with the "
        "ids as its index, or as a matrix with rows= and columns=."
    )
