"""WBSNN's phases 1 and 2: the shift's weights, the subsets of anchors, and their linear maps."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from spanfuse.api import Component, Context, Floats, Ints, SpecError, Target, Views, require_memory, slot
from spanfuse_plugins.wbsnn.dictionary import Dictionary
from spanfuse_plugins.wbsnn.discovery import Powers, aims_of, descend_weights, mismatch, partition
from spanfuse_plugins.wbsnn.kinds import Interpolator, Sampler, Shift

ADVICE = "Put `pca` before it, or lower `subsets` or `shift.depths`."
_FEWEST_SUBSETS, _SUBSETS_PER_CLASS, _MOST_DISCOVERY_ROWS = 32, 3, 5000
_LEAST_REACH, _MOST_REACH = 0.25, 3.0
# A product of weights within this factor of 1 is neutral.
_NEUTRAL = 1.01


@dataclass(frozen=True)
class Discovery:
    """What phases 1 and 2 found: the terms, each subset's anchors, and values for the report."""

    dictionary: Dictionary
    anchors: tuple[Ints, ...]
    findings: dict[str, Any]


class OrbitPhases(Component):
    """The settings and the work of phases 1 and 2, which `orbit` and `orbits` share."""

    acts_only: ClassVar[dict[str, Any]] = {
        "weight_steps, weight_rate": ("if `weights` is `learned`", lambda self, _: self.weights == "learned"),
    }

    shift: Shift = slot("cyclic")
    """The operator W."""
    weights: Literal["learned"] | PositiveFloat | list[PositiveFloat] = "learned"
    """The shift's weights: learned, one for all, or one for each column and then the constant one, if any."""
    weight_steps: NonNegativeInt = 100
    """The steps of Adam that learn them."""
    weight_rate: float = Field(default=0.01, gt=0, le=1)
    """Its rate, on their logarithms."""
    budget: float = Field(default=0.1, gt=0, le=1)
    """The share of the rows that phases 1 and 2 see. They get a row for each subset, and at most 5,000."""
    anchors: Sampler = slot("stratified")
    """Picks those rows."""
    subsets: PositiveInt | Literal["auto"] = "auto"
    """The most subsets. `auto` is 32, or three for each class."""
    cap: PositiveInt | Literal["auto"] = "auto"
    """The most anchors in a subset. `auto` spreads them over all subsets, up to half the coordinates."""
    tolerance: float = Field(default=1e-3, ge=1e-10, lt=1)
    """The share of its length by which an anchor's orbit point must lie outside its subset's span."""
    interpolator: Interpolator = slot("ridge")
    """Fits each J_k."""
    rescale: bool = True
    """Whether each depth, and then each term, is brought to a common size. Without that, as in the paper,
    the terms vanish or explode with depth as the products of the weights do."""

    def discover(
        self, powers: Powers, rows: Floats, targets: Floats, y: Target, ctx: Context, own_depths: bool = False
    ) -> Discovery:
        """Run both phases. With `own_depths`, a subset has terms only at the depths of its anchors."""
        most, clock = self.most_subsets(y), [time.perf_counter()]
        size = max(most, min(math.ceil(self.budget * len(y)), _MOST_DISCOVERY_ROWS))
        sample, aims = self.anchors.call_checked(rows, y, size, ctx.child("anchors")), aims_of(y)
        log_weights = self._log_weights(powers, rows[sample], aims[sample], ctx.child("weights"))
        delta, _, depths = mismatch(powers, log_weights, rows[sample], aims[sample])
        squares = np.mean(rows**2, axis=0)
        gains = powers.unit_gains(log_weights, squares) if self.rescale else _raw_gains(powers, log_weights)
        points = np.take_along_axis(rows[sample], powers.sources[depths], axis=1) * gains[depths]
        cap = max(1, min(rows.shape[1] // 2, len(sample) // most)) if self.cap == "auto" else self.cap
        # Only zero rows leave no anchor. One empty subset then has a map of zeros, and the bias is learned.
        subsets = partition(points, cap, most, self.tolerance) or [sample[:0]]
        clock.append(time.perf_counter())

        targets = targets[sample]
        maps = np.array([self.interpolator.call_checked(points[own], targets[own]) for own in subsets])
        is_used = np.ones((len(subsets), len(gains)), dtype=bool)
        if own_depths:
            is_used = np.array([np.isin(np.arange(len(gains)), depths[own]) for own in subsets])
        dictionary = Dictionary(powers.sources % rows.shape[1], gains, maps, 1.0 * is_used)
        dictionary = _equalise_terms(dictionary, rows) if self.rescale else dictionary
        clock.append(time.perf_counter())

        anchors = tuple(y.positions()[sample[own]] for own in subsets)
        findings = {
            "shift": _describe_weights(log_weights) | {"delta": delta},
            "subset_sizes": [len(own) for own in subsets],
            "anchor_rows": [own.tolist() for own in anchors],
            "anchor_depths": [depths[own].tolist() for own in subsets],
            "anchor_residuals": [
                np.linalg.norm(points[own] @ matrix - targets[own], axis=1).tolist()
                for own, matrix in zip(subsets, maps, strict=True)
            ],
            "phase_seconds": np.diff(clock).tolist(),
        }
        if not self.rescale:
            findings["term_sizes"] = dictionary.sizes(rows).mean(axis=0).tolist()
        return Discovery(dictionary, anchors, findings)

    def most_subsets(self, y: Target) -> int:
        usual = max(_FEWEST_SUBSETS, _SUBSETS_PER_CLASS * len(y.code.matrix if y.code else ()))
        return min(len(y), usual if self.subsets == "auto" else self.subsets)

    def powers(self, x: Views, y: Target) -> Powers:
        width = x.shape[1] + self.shift.intercept
        n_depths, most = min(width, self.shift.depths or width), self.most_subsets(y)
        require_memory(
            width * (256 * n_depths + 4 * most * y.values.shape[1] + 3 * min(x.shape)),
            f"A batch of orbits of {n_depths:,} points in {width:,} dimensions",
            ADVICE,
        )
        if isinstance(self.weights, list) and len(self.weights) != width:
            raise SpecError(
                f"The {self.kind} {self.name!r} has {len(self.weights)} `weights`, and needs {width}: one "
                "for each of its "
                f"{x.shape[1]} columns" + (", and one for the constant." if self.shift.intercept else ".")
            )
        return Powers.of(self.shift.call_checked(width), n_depths)

    def _log_weights(self, powers: Powers, rows: Floats, aims: Floats, ctx: Context) -> Floats:
        if self.weights != "learned":
            return np.log(self.weights) + np.zeros(rows.shape[1])
        # With every weight at 1 all depths would tie.
        start = 0.01 * ctx.rng().standard_normal(size=(rows.shape[1],))
        return descend_weights(powers, start, rows, aims, self.weight_steps, self.weight_rate)


def _raw_gains(powers: Powers, log_weights: Floats) -> Floats:
    log_gains = powers.log_gains(log_weights)
    if log_gains.max() > np.log(1e15):
        raise SpecError(
            "The products of the shift's weights pass 1e15. Lower `shift.depths`, or set `rescale`."
        )
    return np.where(log_gains > np.log(1e-20), np.exp(log_gains), 0.0)


def _equalise_terms(dictionary: Dictionary, rows: Floats) -> Dictionary:
    """Bring all the terms in use to one size on the rows. One that is zero on them is left out."""
    sizes = dictionary.sizes(rows) * dictionary.scales
    is_used = sizes > 1e-6 * sizes.max(axis=1, keepdims=True)
    # The root mean square of the sum of all terms, were they unrelated and every gate at 1. With few rows for
    # each coordinate, a large one lets the gates fit the noise in a few steps.
    reach = np.clip(len(rows) / rows.shape[1] / 100, _LEAST_REACH, _MOST_REACH)
    scales = reach / np.sqrt(max(1, is_used.sum())) / np.where(is_used, sizes, np.inf)
    return replace(dictionary, scales=scales)


def _describe_weights(log_weights: Floats) -> dict[str, Any]:
    total = float(log_weights.sum())
    regime = "neutral" if abs(total) <= math.log(_NEUTRAL) else "vanishing" if total < 0 else "exploding"
    # JSON has no infinity.
    product = math.exp(min(total, 709))
    return {
        "weights": np.exp(log_weights.clip(max=709)).tolist(),
        "product": product,
        "log_product": total,
        "regime": regime,
    }
