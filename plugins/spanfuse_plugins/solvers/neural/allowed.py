"""The callbacks of Lightning that a spec may name, with their arguments. None of them touches a file."""

from collections.abc import Iterable

_CALLBACKS = {
    "DeviceStatsMonitor": "cpu_stats",
    "EMAWeightAveraging": "use_buffers decay update_every_n_steps update_starting_at_step "
    "update_starting_at_epoch",
    "EarlyStopping": "monitor min_delta patience verbose mode strict check_finite stopping_threshold "
    "divergence_threshold check_on_train_epoch_end log_rank_zero_only",
    "GradientAccumulationScheduler": "scheduling",
    "LearningRateMonitor": "logging_interval log_momentum log_weight_decay",
    "ModelSummary": "max_depth",
    "RichModelSummary": "max_depth",
    "RichProgressBar": "refresh_rate leave",
    "StochasticWeightAveraging": "swa_lrs swa_epoch_start annealing_epochs annealing_strategy device",
    "TQDMProgressBar": "refresh_rate process_position leave",
    "Timer": "duration interval verbose",
}
_ADVICE = "A spec writes no file, so give loggers, checkpoints and other callbacks as objects, in Python"


def check_named(kind: str, name: object, arguments: Iterable[str]) -> None:
    """Refuse one of the `callbacks` or `loggers` that is written as data, unless it is known to be safe."""
    if kind == "loggers":
        raise ValueError(f"cannot name a logger. {_ADVICE}")
    if not isinstance(name, str) or name not in _CALLBACKS:
        raise ValueError(f"should name one of these callbacks: {', '.join(_CALLBACKS)}. {_ADVICE}")
    if others := sorted(set(arguments) - set(_CALLBACKS[name].split())):
        raise ValueError(f"cannot make a {name} with {others[0]!r}. A spec may set: {_CALLBACKS[name]}")
