"""The report's paragraph on how its figures were made."""

from importlib.metadata import version

from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.result import Evaluation
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.scores import describe_folds
from spanfuse.reporting.task_sections import SECTIONS
from spanfuse.reporting.workings import describe_view
from spanfuse.specs.build import load_spec


def describe_methods(
    model: SpecEstimator, rows: Rows | None, refitted: Evaluation | None, tested: Evaluation | None
) -> str:
    """Describe the model and the scores, as the methods of a paper would."""
    state, spec = model._model, load_spec(model._settings)
    views = [f"the view {name} ({describe_view(known)})" for name, known in state.schema.views.items()]
    stages = "".join(f"the encoder {one.name}, then " for one in spec.encoders)
    found = [
        f"A {state.task} model was fitted with spanfuse {version('spanfuse')} on {', '.join(views)}.",
        f"It consists of {stages}the head {spec.head.name or 'of another spec'}.",
    ]
    if blend := [one for one in model.report_.get("leaderboard", ()) if one["weight"] > 0]:
        members = ", ".join(f"{one['member']} ({one['weight']:.2f})" for one in blend)
        found.append(f"On folds of the training rows, that chose these members and weights: {members}.")
    if isinstance(model.random_state, int):
        found.append(f"Its seed was {model.random_state}.")
    scored = refitted or tested
    found += SECTIONS[state.task].describe_methods(model, scored._comparison if scored else None)
    if refitted is not None:
        found += _describe_refitting(refitted)
    if tested is not None and rows is not None:
        found.append(
            f"The fitted model was tested on {rows.title}, with intervals from the jackknife over "
            f"{'rows' if rows.data.groups is None else 'groups'}. The baseline there is the best "
            "constant for those rows."
        )
    return " ".join(found)


def _describe_refitting(evaluation: Evaluation) -> list[str]:
    comparison = evaluation._comparison
    seeds = dict.fromkeys(str(fold.seed) for fold in comparison.folds)
    found = [
        f"The performance of {evaluation._results[0].title} was estimated in {describe_folds(comparison)} "
        f"({'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seeds)}).",
        "The filling of missing values, the encoders and the model's own search for settings were repeated "
        "within each set of training rows. Settings or features that were chosen beforehand on the same rows "
        "make the scores optimistic.",
    ]
    found += ["The rows were taken to be independent."] * (kind_of(comparison.data) == "shuffled")
    ways: dict[str, list[str]] = {}
    for name, scoring in comparison.scorings.items():
        ways.setdefault(scoring.method.removeprefix(name), []).append(comparison.label(name))
    return [
        *found,
        *(f"The score ({', '.join(labels)}){way}." for way, labels in ways.items()),
        "A mean over folds has Nadeau and Bengio's corrected 95% t interval, and any other score one from "
        "the jackknife, corrected if it is pooled. Differences between models are paired.",
    ]
