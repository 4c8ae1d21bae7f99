"""Kernels on series, strings and graphs, and those that each gets if a spec lists none for it."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from spanfuse.api import DataError, Floats, MissingExtraError, PairDistance, PairKernel, Sequences
from spanfuse_plugins.threads import one_thread


class StructuredKernel(PairKernel):
    """A kernel on one kind of item, which it takes as `Sequences` or as a plain list."""

    def takes(self, form: str) -> bool:
        return form == "sequence" or super().takes(form)

    def compare(self, first: Any, second: Any) -> float:
        return float(self.compare_all([first], [second])[0, 0])

    def compare_all(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        # All together, so that compiled code never gets series with different numbers of channels.
        try:
            both = Sequences(firsts if firsts is seconds else firsts + seconds)
        except DataError as error:
            raise DataError(f"The kernel {self.name!r} cannot compare these items. {error}") from None
        if both.form not in self.accepts or any(item is None for item in both.items):
            raise DataError(
                f"The kernel {self.name!r} needs a {min(self.accepts)} in every row of its views."
            )
        items = list(map(self.prepare, both.items))
        own = items[: len(firsts)]
        return self.among(own, own if firsts is seconds else items[len(firsts) :])

    def prepare(self, item: Any) -> Any:
        """Return what is compared of an item."""
        return item

    @abstractmethod
    def among(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        """Return the matrix of prepared items."""


class Warping(StructuredKernel, PairDistance):
    """exp(-scale d / mean d), for the distance d between two series under dynamic time warping."""

    name: ClassVar[str] = "warping"
    accepts: ClassVar[frozenset[str]] = frozenset({"series"})

    window: float = Field(default=1.0, ge=0, le=1)
    """How far matched steps may lie apart beyond the lengths' difference, as a share of the longer."""
    slopes: bool = False
    """Whether the series' slopes are compared, and not their values."""
    standardize: bool = False
    """Whether each channel of each series is first given the mean 0 and the deviation 1."""

    def prepare(self, item: Any) -> Floats:
        values = item.reshape(len(item), -1)
        if self.standardize:
            values = values - values[0]
            values = (values - values.mean(axis=0)) / np.where(values.any(axis=0), values.std(axis=0), 1)
        if self.slopes:
            values = np.gradient(values, axis=0) if len(values) > 1 else 0 * values
        return np.ascontiguousarray(values)

    def among(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        """The library takes one band for a whole block, so the series are grouped by theirs."""
        values = np.zeros((len(firsts), len(seconds)))
        for (band, rows), (other, columns) in product(self._by_band(firsts), self._by_band(seconds)):
            if firsts is seconds and band > other:
                values[np.ix_(rows, columns)] = values[np.ix_(columns, rows)].T
                continue
            further = [] if firsts is seconds and band == other else [seconds[at] for at in columns]
            values[np.ix_(rows, columns)] = _warp([firsts[at] for at in rows], further, max(band, other))
        return values

    def _by_band(self, series: list[Floats]) -> list[tuple[int, Any]]:
        """The library counts the diagonal in a band, and takes 0 for none."""
        bands = np.array([(1 + math.ceil(self.window * len(one))) * (self.window < 1) for one in series])
        return [(band, np.flatnonzero(bands == band)) for band in np.unique(bands).tolist()]


def _warp(series: list[Floats], others: list[Floats], band: int) -> Floats:
    """Return the distances to the `others` or, if there are none, among the series."""
    dtw = MissingExtraError.load("dtaidistance.dtw", "sequences", "The kernel 'warping' needs")
    size, has_channels = len(series), series[0].shape[1] > 1
    both = [one if has_channels else one[:, 0] for one in series + others]
    block = ((0, size), (size, len(both))) if others else None
    options = {"window": band, "use_ndim": has_channels, "parallel": dtw.dtw_cc_omp is not None}
    found = np.array(
        dtw.distance_matrix(both, block, compact=True, use_c=True, **options) if both[1:] else []
    )
    if others:
        return found.reshape(size, len(others))
    from scipy.spatial.distance import squareform

    return np.asarray(squareform(found))


class EditDistance(StructuredKernel, PairDistance):
    """exp(-scale d / mean d), for Levenshtein's distance d between two strings, over the longer's length."""

    name: ClassVar[str] = "edit-distance"
    accepts: ClassVar[frozenset[str]] = frozenset({"string"})

    def among(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        rapidfuzz = MissingExtraError.load("rapidfuzz", "sequences", "The kernel 'edit-distance' needs")
        scorer = rapidfuzz.distance.Levenshtein.normalized_distance
        with one_thread() as workers:
            return np.asarray(
                rapidfuzz.process.cdist(firsts, seconds, scorer=scorer, dtype=np.float64, workers=workers)
            )


class CountKernel(StructuredKernel):
    """The cosine between two items' counts of patterns. `prepare` lists an item's patterns."""

    def among(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.metrics.pairwise import cosine_similarity

        # An item without patterns, such as a very short string, is like only those that have none.
        both = [Counter(own) or {"": 1} for own in (firsts if firsts is seconds else firsts + seconds)]
        counts = DictVectorizer(sort=False).fit_transform(both)
        return np.asarray(cosine_similarity(counts[: len(firsts)], counts[-len(seconds) :]))


class KMer(CountKernel):
    """The cosine between two strings' counts of each substring of k letters: the spectrum kernel."""

    name: ClassVar[str] = "k-mer"
    accepts: ClassVar[frozenset[str]] = frozenset({"string"})
    search_space: ClassVar = {"k": {"low": 1, "high": 8}}

    k: PositiveInt = 3
    """The length of the substrings."""

    def prepare(self, item: str) -> Iterable[str]:
        return (item[at : at + self.k] for at in range(len(item) - self.k + 1))


class WeisfeilerLehman(CountKernel):
    """The cosine between two graphs' counts of labelled subtrees: the Weisfeiler-Lehman subtree kernel.

    A node's label is its attribute `label`, or else its only attribute. An edge may have a `label` too. In a
    directed graph, a node's neighbours are its successors.
    """

    name: ClassVar[str] = "weisfeiler-lehman"
    accepts: ClassVar[frozenset[str]] = frozenset({"graph"})
    search_space: ClassVar = {"depth": {"low": 1, "high": 6}}

    depth: NonNegativeInt = Field(default=3, le=100)
    """The most steps from a subtree's root. Those of every depth from 0 are counted."""

    def prepare(self, item: Any) -> Iterable[int]:
        labels = {node: hash(_node_label(attributes)) for node, attributes in item.nodes.items()}
        edges = {
            node: [(end, _as_text(label)) for _, end, label in item.edges(node, "label")] for node in item
        }
        yield from labels.values()
        for _ in range(self.depth):
            labels = {
                node: hash((labels[node], *sorted((labels[end], label) for end, label in own)))
                for node, own in edges.items()
            }
            yield from labels.values()


def _node_label(attributes: dict[str, Any]) -> str:
    if len(attributes) > 1 and "label" not in attributes:
        raise DataError(
            f"The kernel 'weisfeiler-lehman' reads one label of each node, and a node has the attributes "
            f"{', '.join(map(str, attributes))}. Name the one to compare `label`."
        )
    return _as_text(attributes.get("label", next(iter(attributes.values()), "")))


def _as_text(label: object) -> str:
    """Make the labels 1 and 1.0 alike. A measurement is refused, since no two would ever match."""
    if not isinstance(label, float | np.floating):
        return str(label)
    if label % 1 > 0:
        raise DataError(
            f"The kernel 'weisfeiler-lehman' takes categories as labels, and not {label}. Bin them."
        )
    return f"{label:.0f}"


def usual_kernels(form: str) -> list[PairKernel]:
    """Return the kernels for a view of `Sequences` that no listed kernel takes, and none for other forms."""
    if form == "series":
        # The last does not depend on the channels' units.
        banded = [
            Warping(window=0.05),
            Warping(window=0.1, slopes=True),
            Warping(window=0.05, standardize=True),
        ]
        return [Warping(), *banded]
    if form == "string":
        return [EditDistance(), KMer(k=2), KMer(k=3), KMer(k=5)]
    return [WeisfeilerLehman(depth=1), WeisfeilerLehman()] if form == "graph" else []
