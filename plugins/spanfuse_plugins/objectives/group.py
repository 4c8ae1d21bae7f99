"""The penalties on the norms of groups of columns: the group lasso, and ASKF's learned spectrum."""

from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from spanfuse.api import Design, Floats, Ints, Penalty, SpecError
from spanfuse_plugins.objectives.penalties import view_numbers

_NAMELESS = "Names need a DataFrame, and encoders that keep the columns."


@dataclass(frozen=True)
class Membership:
    """The columns of each group in turn. A column may be in several."""

    columns: Ints
    starts: Ints
    """Where each group begins in `columns`, and where the last one ends."""
    numbers: Ints | None
    """Each column's group, from 0, or None if groups overlap."""

    @classmethod
    def of_numbers(cls, numbers: Ints) -> "Membership":
        return cls(np.argsort(numbers, kind="stable"), np.append(0, np.cumsum(np.bincount(numbers))), numbers)

    def norms(self, weights: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", weights, weights)[self.columns]
        return np.asarray(np.sqrt(np.add.reduceat(squares, self.starts[:-1])))

    def stated_norms(self, weights: Any) -> Any:
        import cvxpy as cp

        if len(self.starts) > len(self.columns):
            return cp.norm(weights[self.columns], 2, axis=1)
        return cp.hstack([cp.norm(weights[own], "fro") for own in np.split(self.columns, self.starts[1:-1])])


class Group(Penalty):
    """The group lasso: the sum of the groups' Euclidean norms, which sets whole groups of weights to zero."""

    name: ClassVar[str] = "group"
    acts_only: ClassVar[dict[str, Any]] = {
        **Penalty.acts_only,
        "weights": ("on groups of several columns, and not under `by: row`", lambda own, _: own.by != "row"),
    }

    by: Literal["view", "row"] | dict[str, list[int | str]] = "view"
    """Each view is a group, or each row of the weights: one column, across all outputs. Or the groups by
    name, such as pathways, each a list of columns: a name, `view:name`, or a position from 0. Those may
    overlap, and a column that is in none is a group of its own."""
    weights: Literal["size", "equal"] = "size"
    """`size` multiplies each norm by the root of the group's number of columns."""

    def membership(self, design: Design) -> Membership:
        """Return the groups among the design's columns."""
        by = self.by
        if isinstance(by, dict):
            # The setting is kept too, so that its id is not used again.
            return design.remember(("groups", id(by)), lambda: (_named_groups(by, design), by))[0]
        numbers = view_numbers(design) if by == "view" else np.arange(design.rows.shape[1])
        return design.remember(("groups", by), lambda: Membership.of_numbers(numbers))

    def factors(self, design: Design) -> Floats:
        sizes = np.diff(self.membership(design).starts)
        return np.sqrt(sizes) if self.weights == "size" else np.ones(len(sizes))

    def expression(self, weights: Any, design: Design) -> Any:
        return self.factors(design) @ self.membership(design).stated_norms(weights)

    def value(self, weights: Floats, design: Design) -> float:
        return float(self.factors(design) @ self.membership(design).norms(weights))

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        from spanfuse_plugins.objectives.prox_loops import shrunk_groups

        groups = self.membership(design)
        radii = step * self.factors(design)
        return shrunk_groups(np.ascontiguousarray(weights), groups.columns, groups.starts, radii)

    def dual_norm(self, gradient: Floats, design: Design) -> float:
        """For groups that overlap, this is an upper bound."""
        groups = self.membership(design)
        norms = groups.norms(gradient / np.bincount(groups.columns)[:, None])
        return float(np.max(norms / self.factors(design)))

    def formula(self) -> str:
        over = "views g" if self.by == "view" else "rows g of W" if self.by == "row" else "the groups g"
        return f"sum over {over} of {'sqrt(size of g) ' * (self.weights == 'size' and self.by != 'row')}|W_g|"


def _named_groups(groups: dict[str, list[int | str]], design: Design) -> Membership:
    width, places = design.rows.shape[1], defaultdict(set)
    views, names = design.facts["view"], design.facts.get("name", [""] * width)
    are_categories, position, before = design.facts.get("is_category", np.zeros(width, bool)), -1, None
    for at, (view, name, is_category) in enumerate(zip(views, names, are_categories, strict=True)):
        # A column of categories has become one for each of them.
        column = str(name.partition(" = ")[0] if is_category else name)
        position, before = position + (not is_category or before != (view, column)), (view, column)
        spellings = (f"{prefix}{own}" for prefix in ("", f"{view}:") for own in (name, column) if own)
        for label in (position, *spellings):
            places[label].add(at)
    members = []
    for group, labels in groups.items():
        if unknown := [label for label in labels if label not in places]:
            near = get_close_matches(str(unknown[0]).lower(), {str(one).lower() for one in places}, 1)
            spelled = [one for one in places if isinstance(one, str) and [one.lower()] == near]
            raise SpecError(
                f"The penalty 'group' has the column {unknown[0]!r} in {group!r}, and there is none such "
                f"among the {width:,} of its views. "
                + ("".join(f"Did you mean {one!r}?" for one in spelled[:1]) if any(names) else _NAMELESS)
            )
        members += [sorted(set().union(*(places[label] for label in labels)))] if labels else []
    members += [[at] for at in sorted(set(range(width)).difference(*members))]
    columns, sizes = np.concatenate(members), [len(one) for one in members]
    numbers = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(columns)] if len(columns) == width else None
    return Membership(columns, np.cumsum([0, *sizes]), numbers)


class Spectral(Penalty):
    """ASKF's penalty: a ridge under the best reweighting of the columns, read as a kernel's spectrum.

    With the loss `hinge` and the strength 1 / (C x rows), it is the objective of `minimax-svm`.
    """

    name: ClassVar[str] = "spectral"

    p: float = Field(default=2.0, ge=1, allow_inf_nan=True)
    """The norm that bounds the reweighting. 1 picks few eigenpairs, and `inf` leaves them all as they are."""
    by: Literal["eigenpair", "kernel", "view"] = "eigenpair"
    """What gets a weight of its own. `kernel` and `view` are lp-norm multiple kernel learning."""

    @property
    def power(self) -> float:
        return 2 / (1 + 1 / self.p)

    def layout(self, design: Design) -> tuple[Ints, Membership, Floats, float]:
        """Return each column's group, the groups, their shares of |Z|^2, and a row's mean squared norm."""

        def lay_out() -> tuple[Ints, Membership, Floats, float]:
            views, sizes = design.facts["view"], np.einsum("ij,ij->j", design.rows, design.rows)
            kernels = np.char.add(views, design.facts.get("kernel", views))
            names = {"eigenpair": np.arange(len(views)), "kernel": kernels, "view": views}[self.by]
            numbers = np.unique(names, return_inverse=True)[1]
            shares = (np.bincount(numbers, sizes) / (sizes.sum() or 1)).clip(min=1e-30)
            return numbers, Membership.of_numbers(numbers), shares, sizes.sum() / len(design.rows) or 1.0

        return design.remember(("spectrum", self.by), lay_out)

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        _, groups, shares, size = self.layout(design)
        norms = cp.multiply(shares ** (0.5 / self.p), groups.stated_norms(weights))
        return size / 2 * cp.square(cp.pnorm(norms, self.power))

    def value(self, weights: Floats, design: Design) -> float:
        _, groups, shares, size = self.layout(design)
        norms = shares ** (0.5 / self.p) * groups.norms(weights)
        return float(size / 2 * np.linalg.norm(norms, self.power) ** 2)

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        from spanfuse_plugins.objectives.prox_loops import shrunk_norms

        numbers, groups, shares, size = self.layout(design)
        norms = groups.norms(weights)
        shrunk = shrunk_norms(norms, shares ** (0.5 * self.power / self.p), self.power, step * size)
        return weights * (shrunk / np.where(norms > 0, norms, 1))[numbers, None]

    def kernel_weights(self, weights: Floats, design: Design) -> Floats:
        """For each column, the theta at which the penalty equals the sum of W^2 / (2 theta)."""
        numbers, groups, shares, size = self.layout(design)
        usage = groups.norms(weights) ** 2 / shares
        theta = (usage / usage.max()) ** (1 / (self.p + 1)) if usage.any() else np.ones(len(usage))
        return np.asarray(theta[numbers] / (shares @ theta**self.p) ** (1 / self.p) / size)

    def formula(self) -> str:
        return (
            f"m / 2 (sum over {self.by}s g of (s_g^{0.5 / self.p:.4g} "
            f"|W_g|)^{self.power:.4g})^{2 / self.power:.4g}, "
            "where m = |Z|^2 / rows and s_g is g's share of that"
        )
