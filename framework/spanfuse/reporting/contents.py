"""What goes into the report, and in which order."""

import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from spanfuse.core.notes import warn
from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import DataError, SpanfuseError, UnfamiliarRowsWarning
from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.result import Evaluation
from spanfuse.reporting import checklist, clinical, features, held_out, methods, samples, scores, workings
from spanfuse.reporting.block import Block
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.task_sections import SECTIONS
from spanfuse.specs.build import load_spec
from spanfuse.specs.writing import as_yaml

_FEWEST_TESTED = 3

# Warning filters are the process's, so one report must not silence what another is listening for.
_LISTENING = threading.Lock()


class Contents:
    """The evaluations that a report renders, and its sections in their order.

    `refitted` scores the model's spec on folds, and `tested` the model itself on new rows. With a `cv` of 0,
    nothing is refitted.
    """

    def __init__(
        self, model: SpecEstimator, rows: Rows | None, evaluation: Evaluation | None, cv: Any
    ) -> None:
        self.model, self.rows, self.refitted, self.cv = model, rows, evaluation, cv
        self.tested: Evaluation | None = None
        self.excuse, self.cautions = _why_unscored(model, rows), list[str]()

    def gather(self, row: int | str | None, learning_curve: bool) -> dict[str, Any]:
        """Return what the page's template is filled with."""
        model, rows = self.model, self.rows
        doubts, chosen = _gather_doubts(model, rows) if rows else [], rows and rows.choose(model, row)
        # Each prediction below would repeat the doubts.
        uncalibrated = silence_warnings("These probabilities are not calibrated")
        with _LISTENING, silence_warnings(category=UnfamiliarRowsWarning), uncalibrated:
            if rows and not self.excuse and rows.are_new:
                self.tested = held_out.evaluate_on_new_rows(model, rows, self.refitted)
            elif rows and not self.excuse and self.refitted is None:
                self._cross_validate(rows)
            if self.refitted and self.cv != 0:
                self.refitted = held_out.with_views(self.refitted)
            first, *others = self._headlines(doubts)
            blocks = [self._with_leaks(first), *others, *self._cohorts(), *clinical.on_formula(model)]
            blocks += [*(clinical.on_sites(self.refitted) if self.refitted else ()), *self._findings()]
            if learning_curve:
                if self.refitted is None:
                    raise DataError(
                        "A learning curve needs an evaluation, or training rows to cross-validate on."
                    )
                blocks.append(clinical.on_learning(self.refitted))
            if chosen:
                blocks.append(features.on_row(model, *chosen))
            appendix = [*workings.on_anchors(model, *chosen)] if chosen else []
            if rows and self.tested:
                appendix += workings.on_robustness(model, rows)
        answered = [one.title for one in blocks if one.figure or one.tables]
        return {
            "blocks": blocks,
            "appendix": [*appendix, *workings.on_parts(model)],
            "checklist": checklist.on_checklist(answered),
            "facts": list(workings.facts_of(model)),
            "settings": as_yaml(load_spec(model._settings)),
            "methods": methods.describe_methods(model, rows, self.refitted, self.tested),
        }

    def _cross_validate(self, rows: Rows) -> None:
        """Evaluate the model's spec on these rows, or else keep the reason why not."""
        unfair = rows.uncertainty or f"Scores on {rows.title} would flatter the model."
        self.excuse = f"{unfair} Cross-validation was switched off."
        try:
            self.refitted = None if self.cv == 0 else held_out.cross_validate(self.model, rows, self.cv)
        except SpanfuseError as error:
            if self.cv is not None:
                raise
            warn(f"the report has no scores, since it could not cross-validate. {error}")
            self.excuse = f"{unfair} Cross-validation was not possible. {error}"
        if self.model._model.study.is_weighted:
            self.cautions.append("The model was fitted with sample weights, and its refits here without.")
        if rows.uncertainty:
            self.cautions.append(f"{rows.uncertainty} Here, its spec was refitted on them.")

    def _headlines(self, doubts: list[str]) -> Iterator[Block]:
        refitted, tested, cautions = self.refitted, self.tested, self.cautions
        if tested:
            opening = f"On {len(tested._comparison.data.views):,} rows that the model was not trained on"
            yield scores.on_scores(scores.HEADLINE, tested, opening, doubts)
        if refitted:
            if not held_out.is_of_model(first := refitted._results[0], self.model):
                cautions.append(
                    "The evaluation has no entry with exactly this model's settings and views. Held-out "
                    f"figures on this page that name {first.title} are that entry's."
                )
            opening = f"In {scores.describe_folds(first.comparison)}"
            title = "Scores of refitted models" if tested else scores.HEADLINE
            yield scores.on_scores(title, refitted, opening, cautions if tested else cautions + doubts)
        if not (refitted or tested):
            yield Block(
                scores.HEADLINE, self.excuse, lead="This page has no held-out scores.", cautions=doubts
            )

    def _with_leaks(self, headline: Block) -> Block:
        """Repeat the warnings of leaks in the page's first paragraph, where no reader can miss them."""
        leaks = self.model._model.study.leaks or (
            self.refitted and self.refitted._comparison.data.study.leaks
        )
        sentences = [one[0].upper() + one[1:] for one in leaks or ()]
        cautions = [one for one in headline.cautions if one not in sentences]
        return replace(headline, lead=" Warning: ".join([headline.lead, *sentences]), cautions=cautions)

    def _cohorts(self) -> Iterator[Block]:
        """Describe the evaluation's rows, and the given ones if they are others."""
        found = {"": self.refitted._comparison.data} if self.refitted else {}
        if (
            self.rows
            and self.rows.y is not None
            and (not found or (self.tested and self.rows.data.is_test is None))
        ):
            given = replace(self.rows.data, task=self.model._model.task)
            found = {"development": found[""], "validation": given} if found else {"": given}
        if found:
            yield clinical.on_cohorts(found)

    def _findings(self) -> Iterator[Block]:
        """Yield the sections on the views, the features, the samples and the held-out predictions."""
        model, rows, sections = self.model, self.rows, SECTIONS[self.model._model.task]
        result = self.refitted._results[0] if self.refitted else None
        if result and result.by_view:
            yield scores.on_gains(result)
        elif rows:
            yield from features.on_shuffled_views(model, rows)
        yield from clinical.on_effects(model)
        yield from features.on_features(model, rows)
        if rows and self.tested:
            result, source = self.tested._results[0], f"for {rows.title}"
        elif result:
            is_repeated = len({fold.seed for fold in result.comparison.folds}) > 1
            source = f"in {scores.describe_folds(result.comparison)}{', under the first seed' * is_repeated}"
            result = held_out.under_first_seed(result, self.cv)
        if rows:
            is_of_rows = result and rows.are_training and held_out.is_of_model(result, model)
            yield from sections.on_samples(model, rows, result if is_of_rows else None)
        if result:
            origin = f"From the held-out predictions of {result.title} {source}."
            yield from sections.on_predictions(model, result, origin)
            others = (self.tested or self.refitted)._results[1:]  # type: ignore[union-attr]
            yield from clinical.on_decisions(model, result, others, origin)
        yield from samples.on_absence(model, rows)


def _why_unscored(model: SpecEstimator, rows: Rows | None) -> str:
    if rows is None or rows.y is None:
        return "They need an evaluation, or rows with their target."
    if lack := model._model.task.assessor(rows.y, model._model.study).lack:
        return f"Among these rows, {lack}."
    return "There are too few rows." if len(rows.y) < _FEWEST_TESTED else ""


def _gather_doubts(model: SpecEstimator, rows: Rows) -> list[str]:
    """Warn of what is doubtful in these rows, and return it, since the page's reader must hear it too."""
    with _LISTENING, warnings.catch_warnings(record=True, action="always") as caught:
        (getattr(model, "predict_proba", None) or model.predict)(rows.views)
    for one in caught:
        warnings.warn(one.message, stacklevel=4)
    doubts = [str(one.message) for one in caught]
    if rows.are_new and rows.origin.doubt:
        risk = "If those are the same subjects, that flatters the scores."
        doubts.append(f"These rows count as new, but {rows.origin.doubt}. {risk}")
        warn(doubts[-1])
    return doubts
