"""The single arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SpecName = Annotated[str, typer.Argument(metavar="SPEC", help="A shipped spec or a YAML file.")]
DATA_HELP = (
    "FILE[:KEY], or breast-cancer, diabetes, digits, iris, wine, swiss-roll, swiss-roll-angle or "
    "noisy-classes."
)
Data = Annotated[
    str | None, typer.Argument(metavar="[DATA]", help=f"{DATA_HELP} Needless if views are all there is.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")]
ClassWeight = Annotated[str | None, typer.Option(metavar="WEIGHTS", help="balanced, or as in sick=5,well=1.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Override a setting, as in head.C=10. Repeatable."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds everything random.")]
BackendName = Annotated[str, typer.Option(metavar="NAME", help="numpy, torch, cuda, auto, or a plugin's.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over the Dask cluster there.")
]
Folds = Annotated[
    str, typer.Option(metavar="N", help="The number of folds, or loo or logo to leave out one row or group.")
]
MetricNames = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="accuracy, balanced_accuracy, f1_macro, mcc, roc_auc, log_loss, mae_steps or quadratic_kappa; "
        "r2, rmse or mae; harrell_c, uno_c, time_auc or integrated_brier; or a scorer of scikit-learn's. "
        "`evaluate` takes several.",
    ),
]
FillColumns = Annotated[
    bool, typer.Option("--fill-columns", help="Read the model's columns that a file lacks as gaps.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")]
