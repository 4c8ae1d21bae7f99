"""WBSNN's phase 2: a linear map through the anchors of one subset (Appendix D)."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import Floats
from spanfuse_plugins.wbsnn.kinds import Interpolator


class RankOne(Interpolator):
    """Exact, by the rank-one updates of the identity that prove Theorem 3.7."""

    name: ClassVar[str] = "rank-one"

    def interpolate(self, points: Floats, targets: Floats) -> Floats:
        matrix = np.eye(points.shape[1], targets.shape[1])
        # Each direction is the part of its point that is orthogonal to the earlier ones.
        for point, target, direction in zip(points, targets, np.linalg.qr(points.T)[0].T, strict=True):
            matrix += np.outer(direction / (direction @ point), target - point @ matrix)
        return matrix


class Pseudoinverse(Interpolator):
    """Exact, and the smallest such map."""

    name: ClassVar[str] = "pseudoinverse"

    def interpolate(self, points: Floats, targets: Floats) -> Floats:
        return np.asarray(np.linalg.pinv(points) @ targets, dtype=np.float64)


class Relaxed(Interpolator):
    """Nearly exact, by ridge regression."""

    name: ClassVar[str] = "ridge"

    penalty: PositiveFloat = 1e-3
    """As a share of the points' mean squared length."""

    def interpolate(self, points: Floats, targets: Floats) -> Floats:
        gram = points @ points.T
        gram += self.penalty * gram.diagonal().mean() * np.eye(len(gram))
        return points.T @ np.linalg.solve(gram, targets)
