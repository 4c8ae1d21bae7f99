"""The report's last words: how its figures were made, and with which software."""

import platform
from importlib.metadata import version

from spanfuse.errors import counted
from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.folds import kind_of
from spanfuse.reporting.evidence import Evidence
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.scores import design, metric_name
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_spec
from spanfuse.specs.spec import Spec

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "matplotlib")


def methods(
    model: SpecEstimator, rows: Rows | None, refitted: Evidence | None, tested: Evidence | None
) -> str:
    state, spec = model._model, load_spec(model._settings)
    views = [
        f"{name} ({counted(known.width, 'column') if hasattr(known, 'width') else f'a {known.form}'})"
        for name, known in state.schema.views.items()
    ]
    task = f"{state.task} model" if state.classes is None else f"classifier of {len(state.classes)} classes"
    stages = "".join(f"the encoder {one.name}, then " for one in spec.encoders)
    found = [
        f"A {task} was fitted with spanfuse {version('spanfuse')} on the {'views' if views[1:] else 'view'} "
        f"{', '.join(views)}.",
        f"It consists of {stages}the head {spec.head.name or 'of another spec'}.",
    ]
    if blend := [one for one in model.report_.get("leaderboard", ()) if one["weight"] > 0]:
        members = ", ".join(f"{one['member']} ({one['weight']:.2f})" for one in blend)
        found.append(f"On folds of the training rows, that chose these members and weights: {members}.")
    if state.study.positive is not None:
        found.append(f"The positive class is {(refitted.study if refitted else state.study).positive}.")
    if weights := getattr(model, "class_weight", None):
        found.append(f"Class weights were {weights}.")
    if isinstance(model.random_state, int):
        found.append(f"Its seed was {model.random_state}.")
    if state.task.has_events:
        found += _on_survival(model, refitted or tested)
    if refitted is not None:
        found += _on_refitting(refitted)
    if tested is not None and rows is not None:
        found.append(
            f"The fitted model was tested on {rows.title}, with intervals from the jackknife over "
            f"{'rows' if tested.comparer.data.groups is None else 'groups'}. The baseline there is the best "
            "constant for those rows."
        )
    return " ".join(found)


def _on_survival(model: SpecEstimator, evidence: Evidence | None) -> list[str]:
    source = "out-of-fold" if model._model.fitted.calibration.temperature else "training"
    found = [
        f"Survival curves assume proportional hazards, with Breslow's baseline on the {source} risks.",
        "Censoring was taken to be independent of the event.",
        "Competing risks and late entry were not handled.",
    ]
    if evidence is not None and evidence.comparer.window:
        found.append(
            f"All scores but Harrell's C run up to time {evidence.comparer.window.horizon:g}, and weigh "
            "rows by the inverse of Kaplan and Meier's estimate of escaping censoring."
        )
    return found


def _on_refitting(evidence: Evidence) -> list[str]:
    comparer = evidence.comparer
    seeds = dict.fromkeys(str(fold.seed) for fold in comparer.folds)
    found = [
        f"The performance of {evidence.entry.outcome.title} was estimated in {design(evidence)} "
        f"({'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seeds)}).",
        "The filling of missing values, the encoders and the model's own search for settings were repeated "
        "within each set of training rows. Settings or features that were chosen beforehand on the same rows "
        "make the scores optimistic.",
    ]
    found += ["The rows were taken to be independent."] * (kind_of(comparer.data) == "shuffled")
    ways: dict[str, list[str]] = {}
    for scoring in comparer.scorings.values():
        if scoring.is_fixed:
            way = "that of the test rows, with a 95% interval from the jackknife"
        elif scoring.pooled_because:
            way = "pooled over the folds, with a 95% interval from the corrected jackknife"
        else:
            way = "the mean over the folds, with Nadeau and Bengio's corrected 95% t interval"
        ways.setdefault(way, []).append(metric_name(scoring.metric))
    found += [f"The score ({', '.join(names)}) is {way}." for way, names in ways.items()]
    return [*found, "Differences between models are paired."]


def versions(model: SpecEstimator) -> dict[str, str]:
    """Those that made the page, with the plugins that the model's parts come from."""
    parts = [part for _, part in load_spec(model._settings).walk() if not isinstance(part, Spec)]
    plugins = [installed().entries[part.kind, part.name].plugin for part in parts]
    return (
        {"spanfuse": version("spanfuse")}
        | {one.name: one.version for one in plugins}
        | {"Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES}
    )
