"""Raw strings as their edit distances to the training strings."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from rapidfuzz.distance import OSA, Indel, Levenshtein
from rapidfuzz.process import cdist

from spanfuse.api import (
    Backend,
    Context,
    DataError,
    Encoder,
    Forms,
    Map,
    Proximity,
    Target,
    Views,
    require_memory,
)

METRICS = {"levenshtein": Levenshtein, "osa": OSA, "indel": Indel}


@dataclass(frozen=True)
class TrainingStrings(Map):
    """The fitted state. spanfuse saves and loads its fields."""

    strings: dict[str, list[str]]
    metric: str
    normalize: bool

    def transform(self, x: Views, backend: Backend) -> Views:
        metric = METRICS[self.metric]
        scorer = metric.normalized_distance if self.normalize else metric.distance
        views = {}
        for name, training in self.strings.items():
            distances = cdist(strings_of(x, name), training, scorer=scorer, dtype=np.float64)
            # Inside a model, a dissimilarity is held squared.
            squares = backend.asarray(distances**2)
            views[name] = Proximity(squares, is_similarity=False, own_columns=None, diagonal=np.zeros(len(x)))
        return Views(views)


class EditDistance(Encoder):
    """Raw strings to a dissimilarity: the fewest edits that turn one into another."""

    name: ClassVar[str] = "edit-distance"
    accepts: ClassVar[frozenset[str]] = frozenset({"sequence"})
    needs_view: ClassVar[bool] = True
    search_space: ClassVar = {"metric": list(METRICS), "normalize": [True, False]}

    metric: Literal["levenshtein", "osa", "indel"] = "levenshtein"
    """`osa` also counts a swap of neighbours as one edit, and `indel` only inserts and deletes."""
    normalize: bool = True
    """Whether to divide by the most edits that strings of the two lengths could need."""

    def gives(self, forms: Forms) -> Forms:
        return dict.fromkeys(forms, "dissimilarity")

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        n_rows, n_views = len(x), len(x.forms)
        require_memory((n_views + 1) * n_rows**2, f"Comparing {n_rows:,} strings", "Use fewer rows.")
        fitted = TrainingStrings({name: strings_of(x, name) for name in x.forms}, self.metric, self.normalize)
        encoded = fitted.transform(x, ctx.backend)
        # Kernels need to know which column stands for each training row.
        own = np.arange(n_rows)
        return fitted, Views({name: replace(encoded[name], own_columns=own) for name in x.forms})


def strings_of(x: Views, name: str) -> list[str]:
    for item in x[name].items:
        if not isinstance(item, str):
            raise DataError(
                f"The encoder 'edit-distance' takes strings, and the view {name!r} holds {item!r:.80}."
            )
    return list(x[name].items)
