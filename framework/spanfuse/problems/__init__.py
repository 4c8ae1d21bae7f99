"""The problems that heads state and solvers solve."""

from spanfuse.problems.fusion import Fusion, SpectralFusion
from spanfuse.problems.lasso import Lasso
from spanfuse.problems.margin_dual import MarginDual
from spanfuse.problems.margins import CoupledMargins, Margins, SeparateMargins
from spanfuse.problems.ridge import Block, Coefficients, Ridge
from spanfuse.problems.spectrum import Eigenvectors, FrobeniusStep, NuclearStep, SpectrumStep

__all__ = [
    "Block",
    "Coefficients",
    "CoupledMargins",
    "Eigenvectors",
    "FrobeniusStep",
    "Fusion",
    "Lasso",
    "MarginDual",
    "Margins",
    "NuclearStep",
    "Ridge",
    "SeparateMargins",
    "SpectralFusion",
    "SpectrumStep",
]
