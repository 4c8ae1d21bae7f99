"""The report's paragraph on how its figures were made."""

from importlib.metadata import version

from spanfuse.contracts.component import Component
from spanfuse.errors import counted
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.model import Model
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.result import Evaluation
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.scores import describe_folds
from spanfuse.reporting.task_sections import SECTIONS
from spanfuse.reporting.workings import describe_view
from spanfuse.specs.build import load_spec
from spanfuse.specs.spec import Spec

_BY_FOLD = (
    "A mean over folds has Nadeau and Bengio's corrected 95% t interval (Inference for the generalization "
    "error, 2003), and any other score one from the jackknife, corrected if it is pooled."
)
_BY_SITE = (
    "Each site's variance is from the jackknife. The summary has Paule and Mandel's estimate of the "
    "variance among sites (Consensus values and weighting factors, 1982) and Hartung and Knapp's 95% "
    "interval (A refined method for the meta-analysis of controlled clinical trials with binary outcome, "
    "2001)."
)


def describe_methods(
    model: SpecEstimator, rows: Rows | None, refitted: Evaluation | None, tested: Evaluation | None
) -> str:
    """Describe the model and the scores, as the methods of a paper would."""
    state, spec = model._model, load_spec(model._settings)
    views = [f"the view {name} ({describe_view(known)})" for name, known in state.schema.views.items()]
    rows_seen = (
        state.study.sketch and state.study.sketch.is_whole and f" on {state.study.sketch.n_rows:,} rows"
    )
    sites = f" from {counted(len(state.study.sites), 'site')}" * bool(state.study.sites)
    among = f", selected from {state.n_features:,} columns" * state.schema.is_narrowed
    found = [
        f"A {state.task} model was fitted with spanfuse {version('spanfuse')}{rows_seen or ''}{sites}.",
        f"It uses {', '.join(views)}{among}.",
        *_describe_spec(spec),
        *_describe_gaps(state),
    ]
    if blend := [one for one in model.report_.get("leaderboard", ()) if one["weight"] > 0]:
        members = ", ".join(f"{one['member']} ({one['weight']:.2f})" for one in blend)
        found.append(f"On folds of the training rows, that chose these members and weights: {members}.")
    if isinstance(model.random_state, int):
        found.append(f"Its seed was {model.random_state}.")
    scored = refitted or tested
    found += SECTIONS[state.task].describe_methods(model, scored._comparison if scored else None)
    found += _describe_adaptation(state)
    if refitted is not None:
        found += _describe_refitting(refitted)
    if tested is not None and rows is not None:
        found.append(
            f"The fitted model was tested on {rows.title}, with intervals from the jackknife over "
            f"{'rows' if rows.data.groups is None else 'groups'}. The baseline there is the best "
            "constant for those rows."
        )
    return " ".join(found)


def _describe_spec(spec: Spec) -> list[str]:
    """Say what the parts do, in their own words."""
    steps = [_in_prose(one) for one in spec.encoders]
    found = [f"The predictors were prepared by {', then '.join(steps)}."] * bool(steps)
    if isinstance(spec.head, Spec):
        return [*found, *_describe_spec(spec.head)]
    return [*found, f"The outcome was modelled by {_in_prose(spec.head)}."]


def _in_prose(part: Component) -> str:
    return part.in_prose or f"the {part.kind} {part.name} ({part.summary().rstrip('.')})"


def _describe_gaps(state: Model) -> list[str]:
    found = []
    if any(known.gap_rates for known in state.schema.tables.values()):
        usual = (
            "median" if state.schema.is_narrowed else "mean, unless their absence itself followed the outcome"
        )
        found.append(f"Unknown values were replaced by the training rows' {usual}.")
    if state.schema.absent:
        found.append("Rows that lacked a whole view were kept.")
    return found


def _describe_adaptation(state: Model) -> list[str]:
    found = []
    if any(known.conversion is not None for known in state.schema.tables.values()):
        found.append(
            "For the new platform, predictors were shifted and scaled to the training rows' means and "
            "standard deviations, from a cohort's values without its outcomes."
        )
    return found + ["The model was recalibrated on outcomes from that platform."] * state.is_recalibrated


def _describe_refitting(evaluation: Evaluation) -> list[str]:
    comparison = evaluation._comparison
    is_by_site = any(one.by_site for one in comparison.scorings.values())
    seeds = dict.fromkeys(str(fold.seed) for fold in comparison.folds)
    found = [
        f"The performance of {evaluation._results[0].title} was estimated in {describe_folds(comparison)} "
        f"({'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seeds)}).",
        "The filling of missing values, the encoders and the model's own search for settings were repeated "
        "within each set of training rows. Settings or features that were chosen beforehand on the same rows "
        "make the scores optimistic.",
    ]
    found += ["The rows were taken to be independent."] * (
        kind_of(comparison.data) == "shuffled" and not is_by_site
    )
    ways: dict[str, list[str]] = {}
    for name, scoring in comparison.scorings.items():
        ways.setdefault(scoring.method.removeprefix(name), []).append(comparison.label(name))
    return [
        *found,
        *(f"The score ({', '.join(labels)}){way}." for way, labels in ways.items()),
        _BY_SITE if is_by_site else _BY_FOLD,
        "Differences between models are paired.",
    ]
