"""A shortcut to the eigenpairs of a semidefinite matrix of low numerical rank, such as a wide RBF kernel."""

import numpy as np

from spanfuse.api import Floats

# Below this size, or above this share of full rank, the full decomposition is as quick.
_MIN_SIZE = 200
_MAX_RANK_SHARE = 0.7
# What the factor leaves out, as a share of the smallest eigenvalue that is wanted.
_SLACK = 1e-3
# From this share of full rank on, the search ends if it has less than this share of the pace that it needs.
_JUDGED_FROM, _LEAST_PACE = 0.25, 0.7
_BLOCK = 64
# A block of pivots that leaves this share of the trace shows a flat spectrum.
_FLAT = 0.5


def low_rank_eigh(matrix: Floats, floor: float) -> tuple[Floats, Floats] | None:
    """The pairs above `floor` times the largest, or None if the matrix is indefinite or of high rank."""
    size = len(matrix)
    if size < _MIN_SIZE or matrix.diagonal().min() < 0:
        return None
    # Both are Rayleigh quotients, so neither exceeds the largest eigenvalue.
    allowed = _SLACK * floor * max(matrix.diagonal().max(), matrix.sum() / size)
    factor = _pivoted_cholesky(matrix, allowed, int(_MAX_RANK_SHARE * size))
    if factor is None or not len(factor):
        return None
    # A small diagonal bounds the remainder only if that is semidefinite, so probe the whole of it.
    probes = np.random.default_rng(0).standard_normal((size, 8))
    if np.linalg.norm(matrix @ probes - factor.T @ (factor @ probes), axis=0).max() > 10 * allowed:
        return None
    values, vectors = np.linalg.eigh(factor @ factor.T)
    kept = values >= floor * values[-1]
    return values[kept], factor.T @ (vectors[:, kept] / np.sqrt(values[kept]))


def _pivoted_cholesky(matrix: Floats, allowed: float, max_rank: int) -> Floats | None:
    """Rows L such that the diagonal of `matrix - L'L` sums to at most `allowed`.

    LAPACK has this, but only through SciPy, whose BLAS threads then fight NumPy's for the cores.
    """
    from spanfuse_plugins.hardware.pivot_loop import eliminate

    left = matrix.diagonal().astype(np.float64)
    factor = np.empty((max_rank + _BLOCK, len(matrix)))
    rank, rng, trace = 0, np.random.default_rng(0), left.sum()
    while left.sum() > allowed:
        if rank >= max_rank or left.min() < -allowed:
            return None
        # A smooth kernel's remainder falls about geometrically, so by now it shows where it will end.
        progress = np.log(trace / left.sum()) / np.log(trace / allowed)
        if rank > _JUDGED_FROM * len(matrix) and progress < _LEAST_PACE * rank / max_rank:
            return None
        if rank >= _BLOCK and left.sum() > _FLAT * trace:
            return None
        # Candidates drawn in proportion to what is left spread out; the largest would all be neighbours.
        candidates = np.argpartition(-left / rng.exponential(size=len(left)), _BLOCK)[:_BLOCK]
        rows = matrix[candidates] - factor[:rank, candidates].T @ factor[:rank]
        rank += eliminate(np.ascontiguousarray(rows, np.float64), candidates, left, factor[rank:])
    return factor[:rank]
