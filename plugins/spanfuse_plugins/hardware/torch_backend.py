"""PyTorch on the CPU or an NVIDIA GPU, and `auto`, which picks a device. torch is imported on first use."""

import ctypes
import sys
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from spanfuse.api import Array, Backend, Floats
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend

# cuSOLVER refuses larger matrices.
_MOST_EIGH_ROWS = 25_000
# CUDA starts a block of threads for each pair of rows, and their number is limited.
_MOST_PAIRS = 2**22


class TorchBackend(Backend):
    """PyTorch on the CPU; scores are differentiable in the input."""

    name: ClassVar[str] = "torch"
    device: ClassVar[str] = "cpu"
    """As torch names it."""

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

    def manhattan(self, left: Array, right: Array, weights: Floats | None = None) -> Array:
        import torch

        factors = 1 if weights is None else self.asarray(weights)
        bands, right = torch.split(left * factors, max(1, _MOST_PAIRS // len(right))), right * factors
        return torch.cat([torch.cdist(band, right, p=1) for band in bands])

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


class CudaBackend(TorchBackend):
    """PyTorch on the first GPU that CUDA_VISIBLE_DEVICES leaves visible."""

    name: ClassVar[str] = "cuda"
    device: ClassVar[str] = "cuda:0"

    @property
    def accelerator(self) -> str:
        return "cuda"

    def absence(self) -> str | None:
        # Importing torch takes seconds, which a machine without a driver is spared.
        if "torch" not in sys.modules and not _has_driver():
            return "no NVIDIA driver is installed"
        import torch

        if not torch.cuda.is_available():
            return (
                "PyTorch finds no GPU" if torch.version.cuda else f"PyTorch {torch.__version__} has no CUDA"
            )
        try:
            # A card also counts as available if this build of PyTorch has no kernels for it.
            torch.ones(1, device=self.device).add(1).item()
        except RuntimeError as error:
            return f"a first operation on the GPU failed ({str(error).partition(chr(10))[0]})"
        return None

    def hardware(self) -> str:
        import torch

        properties = torch.cuda.get_device_properties(self.device)
        return f"{properties.name}, {properties.total_memory / 1e9:.1f} GB"

    def free_bytes(self) -> int:
        import torch

        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        if len(matrix) <= _MOST_EIGH_ROWS:
            return super().eigh(matrix, floor)
        values, vectors = NumpyBackend().eigh(self.to_numpy(matrix), floor)
        return self.asarray(values), self.asarray(vectors)

    def is_out_of_memory(self, error: Exception) -> bool:
        # cuBLAS and cuSOLVER allocate outside torch, and fail with a plain RuntimeError.
        signs = ("out of memory", "STATUS_ALLOC_FAILED")
        return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


class AutoBackend(NumpyBackend):
    """`cuda` for large work if there is a GPU, and otherwise `numpy`."""

    name: ClassVar[str] = "auto"

    gpu_from: PositiveFloat = 3e11
    """In operations. The default is what a few cores do while torch and CUDA start."""

    def suited(self, work: float) -> Backend:
        return CudaBackend() if work >= self.gpu_from and not CudaBackend().absence() else NumpyBackend()

    def hardware(self) -> str:
        return "always numpy" if CudaBackend().absence() else "cuda for large fits, and numpy for small ones"


@cache
def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
