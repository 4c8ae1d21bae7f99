"""The entry point that registers the built-ins."""

from spanfuse.api import Component, hookimpl
from spanfuse_plugins.codebooks.fixed import Hadamard, OneHot, OneVsOne, OneVsRest, Simplex
from spanfuse_plugins.codebooks.random import Dense, Sparse
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum
from spanfuse_plugins.encoders.standardize import Standardize
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend
from spanfuse_plugins.hardware.torch_backend import TorchBackend
from spanfuse_plugins.heads.joint_svm import JointSvm
from spanfuse_plugins.heads.minimax_svm import MinimaxSvm
from spanfuse_plugins.heads.svm import Svm
from spanfuse_plugins.kernels.distance import Laplacian, Rbf
from spanfuse_plugins.kernels.inner_product import Linear, Polynomial, Tanh
from spanfuse_plugins.kernels.precomputed import Precomputed
from spanfuse_plugins.solvers.barrier import Barrier
from spanfuse_plugins.solvers.conic import Clarabel, Scs
from spanfuse_plugins.solvers.fista import Fista
from spanfuse_plugins.solvers.smo import Smo


@hookimpl
def spanfuse_components() -> list[type[Component]]:
    return [
        *(Standardize, KernelSpectrum),
        *(Rbf, Laplacian, Linear, Polynomial, Tanh, Precomputed),
        *(OneHot, OneVsRest, OneVsOne, Simplex, Hadamard, Dense, Sparse),
        *(MinimaxSvm, JointSvm, Svm),
        *(Smo, Fista, Barrier, Clarabel, Scs),
        *(NumpyBackend, TorchBackend),
    ]
