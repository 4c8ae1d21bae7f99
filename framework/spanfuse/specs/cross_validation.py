"""Score many specs on the same folds, doing once what they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Map
from spanfuse.contracts.head import Fold
from spanfuse.contracts.target import Target
from spanfuse.core.arrays import Floats
from spanfuse.core.progress import Progress
from spanfuse.data.batches import in_batches
from spanfuse.data.views import Views
from spanfuse.runtime.folds import over_folds
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.informative_gaps import with_gap_steps
from spanfuse.specs.spec import Spec
from spanfuse.validation.splits import Split

Step = tuple[str, Encoder]

# A few ways to scale all the rows serve most specs. Earlier ones are kept while they hold this many numbers.
_MOST_WAYS, _MOST_KEPT = 6, 2**25


class _Trail:
    """The encoders last fitted to one set of rows, for later specs that start with the same ones."""

    def __init__(self, n_ways: int = 1) -> None:
        # The latest first. It is replaced whole, since the threads of a Dask worker share it.
        self._ways: list[tuple[Sequence[Step], list[tuple[Map, Views]]]] = []
        self._n_ways = n_ways

    def encoded(
        self, steps: Sequence[Step], x: Views, y: Target, ctx: Context, done: int = 0
    ) -> tuple[list[Map], Views]:
        """`x` has been through the first `done` steps already."""
        ways = self._ways
        known = (own[: max(_n_shared(steps, before) - done, 0)] for before, own in ways)
        results = max(known, key=len, default=[])
        for name, encoder in steps[done + len(results) :]:
            results.append(encoder.apply(results[-1][1] if results else x, y, ctx.child(name)))
        # What is wider than its input, such as a spectrum, is too large to keep for every fold.
        if kept := list(takewhile(lambda result: result[1].shape[1] <= x.shape[1], results)):
            latest = steps[: done + len(kept)]
            others = [way for way in ways if _n_shared(way[0], latest) < len(way[0])][: self._n_ways - 1]
            sizes = np.cumsum([len(own) for _, own in others]) * len(x) * x.shape[1]
            self._ways = [(latest, kept), *others[: np.sum(sizes <= _MOST_KEPT)]]
        return [fitted for fitted, _ in results], results[-1][1] if results else x


def _n_shared(steps: Sequence[Step], others: Sequence[Step]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(steps, others, strict=False)))


class CrossValidation:
    """Scores many specs on the same folds.

    Specs that begin with the same encoders share their fits, if few others come between them. Heads share
    work through `Head.sweep`.

    Parameters
    ----------
    x, y, ctx
        As the head's `fit` got them.
    splits : sequence of pairs
        The positions of each fold's training and validation rows, as `folds` gives them.
    """

    def __init__(self, x: Views, y: Target, splits: Sequence[Split], ctx: Context) -> None:
        self._x, self._y, self._splits = x, y, splits
        self._ctx = replace(ctx, progress=Progress(), earlier={}, keeps_sums=False)
        self._whole, self._trails = _Trail(_MOST_WAYS), [_Trail() for _ in splits]

    @property
    def truth(self) -> Target:
        """Of the rows that `scores` scores."""
        return self._y.take(np.concatenate([unseen for _, unseen in self._splits]))

    def scores(self, specs: Sequence[Spec]) -> list[Floats]:
        """For each spec, the class scores or predictions of every fold's unseen rows."""
        found: dict[int, Floats] = {}
        specs = [with_gap_steps(spec, self._x) for spec in specs]
        for group in _alike(specs):
            alike = [specs[at] for at in group]
            by_spec = self._apart(alike) if self._validates(alike[0]) else self._swept(alike)
            found |= {at: np.concatenate(by_fold) for at, by_fold in zip(group, by_spec, strict=True)}
        return [found[at] for at in range(len(specs))]

    def refitted(self, spec: Spec) -> FittedSpec:
        """On all the rows, and not calibrated."""
        if self._validates(spec):
            return self._fitted(spec, self._x, self._y)
        spec, y = with_gap_steps(spec, self._x), replace(self._y, held_out=None)
        maps, x = self._whole.encoded(list(spec.named_encoders()), self._x, y, self._ctx)
        fitted = self._fitted(spec.model_copy(update={"encoders": []}), x, y)
        return replace(fitted, maps=tuple(maps))

    def _validates(self, spec: Spec) -> bool:
        """Whether it has validation rows or folds of its own, which its encoders must not see."""
        if len(spec.head.candidates()) > 1:
            return True
        return spec.needs_held_out() if self._y.held_out else spec.holds_out(len(self._y))

    def _fitted(self, spec: Spec, x: Views, y: Target) -> FittedSpec:
        ctx = replace(self._ctx, inside_spec=y.held_out is not None)
        return spec.model_copy(update={"calibrate": False}).fit(x, y, ctx)

    def _apart(self, specs: Sequence[Spec]) -> list[list[Floats]]:
        def scores(spec: Spec, split: Split) -> Floats:
            training, unseen = split
            fitted = self._fitted(spec, self._x.take(training), self._y.take(training))
            return in_batches(fitted.decoded, self._x.take(unseen), self._ctx.backend)

        found = dict(over_folds(scores, specs, self._splits))
        return [found[at] for at in range(len(specs))]

    def _swept(self, specs: Sequence[Spec]) -> list[list[Floats]]:
        ctx, heads = replace(self._ctx, inside_spec=True), [spec.head for spec in specs]
        y, backend = replace(self._y, held_out=None), ctx.backend
        code = specs[0].designed(self._x, y, ctx, {})
        by_spec: list[list[Floats]] = [[] for _ in specs]
        for folds in self._folds(list(specs[0].named_encoders()), y, ctx):
            recoded = [fold if code is None else replace(fold, y=fold.y.recoded(code)) for fold in folds]
            for own, found in zip(by_spec, heads[0].sweep(heads, recoded, ctx.child("head")), strict=True):
                own += found
        if (code := code or y.code) is None:
            return by_spec
        return [
            [backend.to_numpy(code.decode(backend.asarray(scores), backend)) for scores in own]
            for own in by_spec
        ]

    def _folds(self, steps: list[Step], y: Target, ctx: Context) -> Iterator[list[Fold]]:
        """All the folds at once if they are cut from the same encoded rows, and otherwise one at a time."""
        common = list(takewhile(lambda step: step[1].only_rescales, steps))
        x = self._whole.encoded(common, self._x, y, ctx)[1]
        if len(common) == len(steps):
            yield [
                Fold(x.take(seen), y.take(seen), x.take(new), (x, seen, new)) for seen, new in self._splits
            ]
            return
        for trail, (seen, new) in zip(self._trails, self._splits, strict=True):
            maps, encoded = trail.encoded(steps, x.take(seen), y.take(seen), ctx, len(common))
            unseen = x.take(new)
            for fitted in maps:
                unseen = fitted.transform(unseen, ctx.backend)
            yield [Fold(encoded, y.take(seen), unseen)]


def _alike(specs: Sequence[Spec]) -> list[list[int]]:
    """The positions of the specs that differ only in their head's settings."""
    keys = [
        (type(one.head), one.needs_held_out(), len(one.head.candidates()), dict(one) | {"head": None})
        for one in specs
    ]
    groups: dict[int, list[int]] = {}
    for at, key in enumerate(keys):
        groups.setdefault(keys.index(key), []).append(at)
    return list(groups.values())
