"""The arguments and options that several commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

import typer

from spanfuse.io.plan import TESTING, ReadingPlan, flag

SpecName = Annotated[str, typer.Argument(metavar="SPEC", help="A shipped spec or a YAML file.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")]
TrainingPlan = Annotated[ReadingPlan, [one.name for one in fields(ReadingPlan) if one.name not in TESTING]]
"""The options about data, for a command that takes no test files."""

SEED = flag("N", "Seeds everything random.", 0, min=0, max=2**32 - 1)
OVERRIDES = flag("PATH=VALUE", "Override a setting, as in head.C=10. Repeatable.")
BACKEND = flag("NAME", "numpy, torch, cuda, auto, or a plugin's.", "numpy")
STDOUT = flag("FILE", "By default, stdout.")


@dataclass(frozen=True)
class Fitting:
    """The options of every command that fits a spec."""

    overrides: list[str] | None = OVERRIDES
    class_weight: str | None = flag("WEIGHTS", "balanced, or as in sick=5,well=1.")
    seed: int = SEED
    backend: str = BACKEND


@dataclass(frozen=True)
class Scoring:
    """The options of the commands that score on folds."""

    cv: str | None = flag(
        "N", "The number of folds, by default 5, or loo or logo to leave out one row or group."
    )
    metric: list[str] | None = flag(
        "NAME",
        "accuracy, balanced_accuracy, f1_macro, mcc, roc_auc, log_loss, brier, sensitivity, specificity, "
        "ppv, npv, calibration_slope, calibration_intercept, mae_steps or quadratic_kappa; hamming_loss, "
        "f1_micro or average_precision; r2, rmse, mae or spearman; harrell_c, uno_c, time_auc, "
        "integrated_brier, horizon_auc, horizon_brier or observed_expected; adjusted_rand or "
        "matched_accuracy; or a scorer of scikit-learn's. "
        "`evaluate` takes several.",
    )
    json: bool = flag("", "Print JSON instead of tables.", False)
