"""The problems that heads state and solvers solve."""

from spanfuse.problems.fusion import Fusion, SpectralFusion
from spanfuse.problems.margin_dual import MarginDual
from spanfuse.problems.margins import CoupledMargins, Margins, SeparateMargins
from spanfuse.problems.spectrum import Eigenvectors, FrobeniusStep, NuclearStep, SpectrumStep

__all__ = [
    "CoupledMargins",
    "Eigenvectors",
    "FrobeniusStep",
    "Fusion",
    "MarginDual",
    "Margins",
    "NuclearStep",
    "SeparateMargins",
    "SpectralFusion",
    "SpectrumStep",
]
