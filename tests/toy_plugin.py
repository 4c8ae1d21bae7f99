"""A stranger's components, one for each part of the contracts that ASKF itself does not use."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spanfuse import api

SEEN = []
"""What the spies were handed, in order."""


@dataclass(frozen=True)
class Unchanged(api.Map):
    def transform(self, x, backend):
        return x


class Spy(api.Encoder):
    """Records what it is fitted on."""

    name: ClassVar[str] = "spy"

    def fit(self, x, y, ctx):
        SEEN.append((x, y, ctx))
        return Unchanged(), x


@dataclass(frozen=True)
class Projection(api.Map):
    matrix: np.ndarray

    def transform(self, x, backend):
        def project(rows):
            return rows.table(backend).dense() @ backend.asarray(self.matrix)

        return api.Views(projected=api.LazyTable(x, project, self.matrix.shape[1]))


class RandomProjection(api.Encoder):
    """Pools the views into one lazy table."""

    name: ClassVar[str] = "random-projection"

    width: int = 6
    """The number of columns."""

    def gives(self, forms):
        return {"projected": "table"}

    def fit(self, x, y, ctx):
        # Transposed, and so not C-contiguous.
        fitted = Projection(ctx.rng().standard_normal((self.width, x.shape[1])).T)
        return fitted, fitted.transform(x, ctx.backend)


@dataclass(frozen=True)
class Letters(api.KernelMap):
    words: list

    def labels(self):
        return ["letters"]

    def matrices(self, view, backend):
        yield backend.asarray(
            np.array([[len(set(a) & set(b)) for b in self.words] for a in view.items], float)
        )

    def diagonals(self, view, backend):
        yield backend.asarray(np.array([len(set(word)) for word in view.items], float))


class SharedLetters(api.Kernel):
    """The number of letters that two words share."""

    name: ClassVar[str] = "shared-letters"
    accepts: ClassVar[frozenset] = frozenset({"sequence"})

    def fit(self, view, ctx):
        return Letters(list(view.items))


@dataclass(frozen=True)
class Plane(api.Scorer):
    weights: np.ndarray

    def scores(self, x, backend):
        weights = backend.asarray(self.weights)
        return x.table(backend).dense() @ weights[:-1] + weights[-1]


class LeastSquares(api.Head):
    """A linear head, which can ask for held-out rows."""

    name: ClassVar[str] = "least-squares"
    tasks: ClassVar[frozenset] = frozenset({"classification"})

    validated: bool = False
    """Whether to ask."""

    def needs_held_out(self):
        return self.validated

    def fit(self, x, y, ctx):
        SEEN.append((x, y, ctx))
        design = np.c_[ctx.backend.to_numpy(x.table(ctx.backend).dense()), np.ones(len(x))]
        return Plane(np.linalg.lstsq(design, y.values)[0])


@dataclass(frozen=True)
class Averaged(api.Scorer):
    members: dict

    def scores(self, x, backend):
        return sum(member.scores(x, backend) for member in self.members.values()) / len(self.members)


class Average(api.Head):
    """The mean of its members' scores."""

    name: ClassVar[str] = "average"

    members: dict[str, api.Spec]
    """Fitted in order."""

    def fit(self, x, y, ctx):
        return Averaged(
            {name: done.fitted for name, done in api.fit_members(self.members, x, y, ctx).items()}
        )


class Piloted(api.Codebook):
    """One-hot, after a look at the pilot."""

    name: ClassVar[str] = "piloted"

    def design(self, n_classes, ctx, pilot):
        SEEN.append(pilot())
        return api.Code(np.eye(n_classes))


@api.hookimpl
def spanfuse_components():
    return [Spy, RandomProjection, SharedLetters, LeastSquares, Average, Piloted]
