"""What a plugin is written against, together with `spanfuse.problems`. The built-ins use nothing else."""

from spanfuse.arrays import Array, Floats, Ints
from spanfuse.contracts.backend import Backend
from spanfuse.contracts.code import Code, Decoder
from spanfuse.contracts.component import Component, OneOrMore, slot
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Kernel, KernelMap, Map
from spanfuse.contracts.fitted import Fitted
from spanfuse.contracts.head import Codebook, Head, Pilot, Scorer
from spanfuse.contracts.solver import ConvexProblem, Problem, Solution, Solver, Statement
from spanfuse.contracts.target import HeldOut, Target
from spanfuse.data.forms import DenseTable, Forms, LazyTable, Objects, Proximity, Table, View
from spanfuse.data.views import Views
from spanfuse.errors import (
    DataError,
    ModelFileError,
    PluginError,
    PluginWarning,
    SolverError,
    SpecError,
    TooLargeError,
    warn_stopped_early,
)
from spanfuse.hooks import hookimpl
from spanfuse.memory import require_memory
from spanfuse.specs.spec import FittedSpec, Spec
from spanfuse.splits import folds

__all__ = [
    "Array",
    "Backend",
    "Code",
    "Codebook",
    "Component",
    "Context",
    "ConvexProblem",
    "DataError",
    "Decoder",
    "DenseTable",
    "Encoder",
    "Fitted",
    "FittedSpec",
    "Floats",
    "Forms",
    "Head",
    "HeldOut",
    "Ints",
    "Kernel",
    "KernelMap",
    "LazyTable",
    "Map",
    "ModelFileError",
    "Objects",
    "OneOrMore",
    "Pilot",
    "PluginError",
    "PluginWarning",
    "Problem",
    "Proximity",
    "Scorer",
    "Solution",
    "Solver",
    "SolverError",
    "Spec",
    "SpecError",
    "Statement",
    "Table",
    "Target",
    "TooLargeError",
    "View",
    "Views",
    "folds",
    "hookimpl",
    "require_memory",
    "slot",
    "warn_stopped_early",
]
