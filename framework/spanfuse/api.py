"""What a plugin is written against, together with `spanfuse.problems`. The built-ins use nothing else."""

from spanfuse.arrays import Array, Floats, Ints
from spanfuse.batches import in_batches
from spanfuse.calibration import cross_entropy, fit_offsets, fit_temperature, log_probabilities
from spanfuse.cluster import cluster_threads, spread
from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, affine_bound, chained, scaled_bound, spectral_norm
from spanfuse.contracts.code import Code, Decoder
from spanfuse.contracts.component import Component, OneOrMore, slot
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Kernel, KernelMap, Map
from spanfuse.contracts.evolution import (
    Aligner,
    Plan,
    Pruner,
    Ranker,
    Rehearsal,
    Reweighter,
    Schedule,
    Stopper,
)
from spanfuse.contracts.fitted import Fitted
from spanfuse.contracts.head import Codebook, Fold, Head, Pilot, Scorer
from spanfuse.contracts.orbits import Interpolator, Sampler, Shift
from spanfuse.contracts.reader import File, Grid, Reader
from spanfuse.contracts.solver import ConvexProblem, Problem, Solution, Solver, Statement
from spanfuse.contracts.sums import SummingHead, Sums
from spanfuse.contracts.target import HeldOut, Target
from spanfuse.data.forms import DenseTable, Forms, LazyTable, Objects, Proximity, SparseTable, Table, View
from spanfuse.data.pairwise import Dissimilarity, Similarity
from spanfuse.data.views import Views
from spanfuse.errors import (
    DataError,
    MissingExtraError,
    ModelFileError,
    PluginError,
    PluginWarning,
    SolverError,
    SpecError,
    TooLargeError,
    UnfamiliarRowsWarning,
    warn_stopped_early,
)
from spanfuse.hooks import hookimpl
from spanfuse.memory import require_memory
from spanfuse.progress import Progress
from spanfuse.specs.cross_validation import CrossValidation
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.members import Handover, fit_members
from spanfuse.specs.spec import Spec
from spanfuse.splits import folds
from spanfuse.unpackaged import register

__all__ = [
    "Aligner",
    "Array",
    "Backend",
    "Bound",
    "Code",
    "Codebook",
    "Component",
    "Context",
    "ConvexProblem",
    "CrossValidation",
    "DataError",
    "Decoder",
    "DenseTable",
    "Dissimilarity",
    "Encoder",
    "File",
    "Fitted",
    "FittedSpec",
    "Floats",
    "Fold",
    "Forms",
    "Grid",
    "Handover",
    "Head",
    "HeldOut",
    "Interpolator",
    "Ints",
    "Kernel",
    "KernelMap",
    "LazyTable",
    "Map",
    "MissingExtraError",
    "ModelFileError",
    "Objects",
    "OneOrMore",
    "Pilot",
    "Plan",
    "PluginError",
    "PluginWarning",
    "Problem",
    "Progress",
    "Proximity",
    "Pruner",
    "Ranker",
    "Reader",
    "Rehearsal",
    "Reweighter",
    "Sampler",
    "Schedule",
    "Scorer",
    "Shift",
    "Similarity",
    "Solution",
    "Solver",
    "SolverError",
    "SparseTable",
    "Spec",
    "SpecError",
    "Statement",
    "Stopper",
    "SummingHead",
    "Sums",
    "Table",
    "Target",
    "TooLargeError",
    "UnfamiliarRowsWarning",
    "View",
    "Views",
    "affine_bound",
    "chained",
    "cluster_threads",
    "cross_entropy",
    "fit_members",
    "fit_offsets",
    "fit_temperature",
    "folds",
    "hookimpl",
    "in_batches",
    "log_probabilities",
    "register",
    "require_memory",
    "scaled_bound",
    "slot",
    "spectral_norm",
    "spread",
    "warn_stopped_early",
]
