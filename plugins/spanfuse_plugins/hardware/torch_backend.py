"""The PyTorch backend. torch is imported on first use."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Backend


class TorchBackend(Backend):
    """PyTorch on the CPU; scores are differentiable in the input."""

    name: ClassVar[str] = "torch"

    @property
    def device(self) -> str:
        """As torch names it."""
        return "cpu"

    @property
    def xp(self) -> Any:
        import array_api_compat.torch

        return array_api_compat.torch

    def asarray(self, values: Array) -> Array:
        import torch

        if not isinstance(values, torch.Tensor):
            # torch has neither read-only tensors nor negative strides.
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        return values.to(self.device)

    def to_numpy(self, values: Array) -> NDArray[Any]:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)

    def gram(self, rows: Array) -> Array:
        return rows @ rows.T

    def cholesky(self, matrix: Array) -> Array:
        import torch

        factor, failed_at = torch.linalg.cholesky_ex(matrix)
        if failed_at:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        return factor

    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        import torch

        return torch.linalg.solve_triangular(lower.T if transposed else lower, right, upper=transposed)

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        values, vectors = self.xp.linalg.eigh(matrix)
        return values, vectors
