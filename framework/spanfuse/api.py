"""What a plugin is written against, together with `spanfuse.problems`. The built-ins use nothing else."""

from functools import partial

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, affine_bound, chained, scaled_bound
from spanfuse.contracts.component import Component, OneOrMore, only_in, slot
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Kernel, KernelMap, KernelSwap, Map, OutputSwap
from spanfuse.contracts.head import Codebook, Fold, Head, LinearForm, Scorer, SummingHead, Sums, Term
from spanfuse.contracts.network import Network
from spanfuse.contracts.objective import Design, Loss, Penalty
from spanfuse.contracts.pair_kernel import PairDistance, PairKernel
from spanfuse.contracts.point_score import PointScore, ScoredColumn, round_knots
from spanfuse.contracts.reader import Assay, File, Grid, Reader
from spanfuse.contracts.solver import ConvexProblem, Problem, Solution, Solver, Statement
from spanfuse.core.arrays import Array, Bools, Floats, Ints, find_axes, number_by_appearance, spectral_norm
from spanfuse.core.canvas import Canvas
from spanfuse.core.fitted import Fitted, Section
from spanfuse.core.grids import expand_grid
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import note, warn, warn_stopped_early
from spanfuse.core.progress import Progress
from spanfuse.core.reuse import reusable
from spanfuse.core.silencing import silence_logs, silence_warnings
from spanfuse.data.forms import DenseTable, Forms, LazyTable, Objects, Proximity, SparseTable, Table, View
from spanfuse.data.pairwise import Dissimilarity, Similarity
from spanfuse.data.ranges import far_margin
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import Views, in_batches
from spanfuse.errors import (
    DataError,
    DataWarning,
    LeakWarning,
    MissingExtraError,
    ModelFileError,
    PluginError,
    PluginWarning,
    SolverError,
    SpecError,
    TooLargeError,
    UnfamiliarRowsWarning,
    ViewRefusedError,
    option,
)
from spanfuse.runtime.cluster import cluster_threads, spread
from spanfuse.runtime.hooks import find_export, hookimpl
from spanfuse.runtime.unpackaged import register
from spanfuse.selection.encoding import Encoded
from spanfuse.selection.head_trials import HeadTrials
from spanfuse.selection.search import Selection, Trials, select
from spanfuse.selection.splits import folds, with_held_out
from spanfuse.specs.cross_validation import CrossValidation
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.members import Handover, fit_members
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import HeldOut, Target, Task
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.code import Code, Decoder
from spanfuse.tasks.conformity import Conformity
from spanfuse.tasks.hazard import Hazard
from spanfuse.tasks.metrics.clustering import adjusted_rand
from spanfuse.tasks.metrics.concordance import concordance
from spanfuse.tasks.registry import CLASSIFICATION, REGRESSION
from spanfuse.tasks.risk_sets import FollowUp, RiskSets
from spanfuse.tasks.softmax import Pilot, fit_temperature, log_probabilities

__all__ = [
    "CLASSIFICATION",
    "REGRESSION",
    "Array",
    "Assay",
    "Backend",
    "Bools",
    "Bound",
    "Calibration",
    "Canvas",
    "Code",
    "Codebook",
    "Component",
    "Conformity",
    "Context",
    "ConvexProblem",
    "CrossValidation",
    "DataError",
    "DataWarning",
    "Decoder",
    "DenseTable",
    "Design",
    "Dissimilarity",
    "Encoded",
    "Encoder",
    "File",
    "Fitted",
    "FittedSpec",
    "Floats",
    "Fold",
    "FollowUp",
    "Forms",
    "Grid",
    "Handover",
    "Hazard",
    "Head",
    "HeadTrials",
    "HeldOut",
    "Ints",
    "Kernel",
    "KernelMap",
    "KernelSwap",
    "LazyTable",
    "LeakWarning",
    "LinearForm",
    "Loss",
    "Map",
    "MissingExtraError",
    "ModelFileError",
    "Network",
    "Objects",
    "OneOrMore",
    "OutputSwap",
    "PairDistance",
    "PairKernel",
    "Penalty",
    "Pilot",
    "PluginError",
    "PluginWarning",
    "PointScore",
    "Problem",
    "Progress",
    "Proximity",
    "Reader",
    "RiskSets",
    "ScoreClip",
    "ScoredColumn",
    "Scorer",
    "Section",
    "Selection",
    "Sequences",
    "Similarity",
    "Solution",
    "Solver",
    "SolverError",
    "SparseTable",
    "Spec",
    "SpecError",
    "Statement",
    "SummingHead",
    "Sums",
    "Table",
    "Target",
    "Task",
    "Term",
    "TooLargeError",
    "Trials",
    "UnfamiliarRowsWarning",
    "View",
    "ViewRefusedError",
    "Views",
    "adjusted_rand",
    "affine_bound",
    "chained",
    "cluster_threads",
    "concordance",
    "expand_grid",
    "far_margin",
    "find_axes",
    "fit_members",
    "fit_temperature",
    "folds",
    "hookimpl",
    "in_batches",
    "log_probabilities",
    "note",
    "number_by_appearance",
    "only_in",
    "option",
    "register",
    "require_memory",
    "reusable",
    "round_knots",
    "scaled_bound",
    "select",
    "silence_logs",
    "silence_warnings",
    "slot",
    "spectral_norm",
    "spread",
    "warn",
    "warn_stopped_early",
    "with_held_out",
]

# Plugins export the base classes of their kinds here too. This is hidden from type checkers, which would
# otherwise accept any name.
globals()["__getattr__"] = partial(find_export, globals().pop("__all__"))
