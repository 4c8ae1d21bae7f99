"""The problems that heads state and solvers solve."""

from spanfuse.problems.directions import SparseDirection
from spanfuse.problems.fusion import Fusion, SpectralFusion
from spanfuse.problems.least_squares import Block, Coefficients, KernelRidge, Lasso, Ridge
from spanfuse.problems.linear_fit import LinearFit
from spanfuse.problems.margins import CoupledMargins, MarginDual, Margins, SeparateMargins, SquaredMargins
from spanfuse.problems.spectrum import Eigenvectors, FrobeniusStep, NuclearStep, SpectrumStep
from spanfuse.problems.training import Examples, Loss, ModuleTraining, Network, Trained, Training

__all__ = [
    "Block",
    "Coefficients",
    "CoupledMargins",
    "Eigenvectors",
    "Examples",
    "FrobeniusStep",
    "Fusion",
    "KernelRidge",
    "Lasso",
    "LinearFit",
    "Loss",
    "MarginDual",
    "Margins",
    "ModuleTraining",
    "Network",
    "NuclearStep",
    "Ridge",
    "SeparateMargins",
    "SparseDirection",
    "SpectralFusion",
    "SpectrumStep",
    "SquaredMargins",
    "Trained",
    "Training",
]
