"""Adaptive high-dimensional subspace evolution (AHSE): its heads, its encoders and its six small kinds."""

from spanfuse_plugins.ahse.kinds import (
    Aligner,
    Plan,
    Pruner,
    Ranker,
    Rehearsal,
    Reweighter,
    Schedule,
    Stopper,
)

__all__ = ["Aligner", "Plan", "Pruner", "Ranker", "Rehearsal", "Reweighter", "Schedule", "Stopper"]
