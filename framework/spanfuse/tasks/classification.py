"""The task of predicting one class for each row."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints, number_by_appearance
from spanfuse.core.memory import require_memory
from spanfuse.data.survival_records import refuse_survival
from spanfuse.data.targets import as_labels, check_length, class_ranks, class_weights, encode_labels
from spanfuse.errors import DataError, listed
from spanfuse.tasks.base import Offsets, ParsedTarget, Target, Task, UnitTargets
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.code import Code
from spanfuse.tasks.conformity import Conformity
from spanfuse.tasks.metrics.classification import ClassificationAssessor
from spanfuse.tasks.softmax import Pilot, cross_entropy, fit_offsets, fit_temperature, log_probabilities


class Classification(Task):
    """There is a score for each class, and their softmax at a fitted temperature gives the probabilities."""

    has_classes = True
    fixed_settings: ClassVar[dict[str, Any]] = {}
    assessor = ClassificationAssessor
    default_loss = "logistic"

    def read(self, y: Any) -> NDArray[Any]:
        refuse_survival(y)
        return as_labels(y)

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        classes, labels = _number_labels(values, classes, is_whole=False)
        return self.of_labels(labels, len(classes), np.ones(len(labels)))

    def of_labels(self, labels: Ints, n_classes: int, weight: Floats) -> Target:
        """Make a one-hot target of classes that are numbered from 0."""
        require_memory(
            2 * len(labels) * n_classes, f"y, with {n_classes:,} classes,", "Is it a column of ids?"
        )
        code = Code(np.eye(n_classes))
        return Target(code.matrix[labels], labels, code, weight, task=self)

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        values, is_whole = self.read(y), classes is None
        check_length(values, len(weight), "y")
        classes, labels = _number_labels(values, classes, is_whole)
        weight = weight * class_weights(class_weight, classes, labels, weight)[labels]
        present = np.unique(labels[weight > 0])
        if len(present if is_whole else classes) < 2:
            which = "y has" if len(classes) == 1 else "The rows with weight have"
            raise DataError(
                f"{which} only one class, {classes[present].tolist()}; a Classifier needs two or more."
            )
        present = present if len(present) else labels[:1]
        # Rows of a class without weight get some other label here, and are then left out.
        labels = np.searchsorted(present, labels).clip(max=len(present) - 1)
        return ParsedTarget(self.of_labels(labels, len(present), weight), values, classes, present)

    def find_classes(self, *labels: Any) -> NDArray[Any]:
        parts = [as_labels(part) for part in labels if part is not None]
        is_text = [
            part.dtype.kind in "SU" or all(isinstance(one, str) for one in part[:100]) for part in parts
        ]
        if len(set(is_text)) > 1:
            examples = listed(part[:1].tolist()[0] for part in parts)
            raise DataError(f"Some labels are text and the earlier or later ones are not: {examples}.")
        return encode_labels(np.concatenate(parts), is_whole=len(parts[-1]) > 100)[0]

    def loss_targets(self, y: Target) -> Floats:
        return _code(y).signs[y.labels]

    def value_scale(self, y: Target) -> tuple[Floats, Floats]:
        return np.zeros(y.values.shape[1]), np.ones(y.values.shape[1])

    def unit_targets(self, y: Target) -> UnitTargets:
        matrix = _code(y).matrix
        return UnitTargets(np.eye(len(matrix))[y.labels], matrix, np.zeros(matrix.shape[1]))

    def strata(self, y: Target) -> Ints:
        """Classes are numbered as they appear, so that their names do not change the folds."""
        return number_by_appearance(_labels(y))

    def can_validate(self, y: Target, rows: Ints | Bools) -> bool:
        """On rows of one class alone, the model that ignores the other classes would win."""
        return len(np.unique(_labels(y)[rows])) > 1

    def pilot(self, scores: Floats, y: Target) -> Pilot:
        """Pair class scores with the labels and weights of their rows."""
        return Pilot(scores, _labels(y), y.weight)

    def fit_temperature(self, scores: Floats, y: Target) -> float:
        return fit_temperature(self.pilot(scores, y))

    def loss(self, scores: Floats, y: Target) -> float:
        return cross_entropy(self.pilot(scores, y))

    def add_price(self, loss: float, price: float, y: Target) -> float:
        return loss + price / len(y)

    def residuals(self, scores: Floats, y: Target) -> Floats:
        return np.exp(log_probabilities(scores, 1.0)) - np.eye(scores.shape[1])[_labels(y)]

    def score(self, scores: Floats, y: Target) -> float:
        return float(np.average(scores.argmax(axis=1) == y.labels, weights=y.weight))

    def calibrate(self, scores: Floats, y: Target, offsets: Offsets = "none") -> Calibration:
        temperature, shifts = self.fit_temperature(scores, y), None
        if offsets != "none":
            plain_loss = self.loss(scores / temperature, y)
            temperature, shifts = fit_offsets(self.pilot(scores, y))
            if offsets == "shrunk" and not self.weighs_classes(y):
                # James and Stein's shrinkage: chance alone would gain one in deviance for each free offset.
                gain = 2 * len(y) * (plain_loss - self.loss((scores + shifts) / temperature, y))
                shifts *= 1 - (len(shifts) - 1) / max(gain, len(shifts) - 1)
                temperature = self.fit_temperature(scores + shifts, y)
        return self.calibration_at(scores, y, temperature, shifts)

    def calibration_at(
        self, scores: Floats, y: Target, temperature: float, shifts: Floats | None
    ) -> Calibration:
        """Record the errors of unseen rows' scores under this temperature and these offsets."""
        scores = scores if shifts is None else scores + shifts
        errors = -np.take_along_axis(log_probabilities(scores, temperature), _labels(y)[:, None], axis=1)
        conformity = Conformity.from_errors(errors, y.labels, y.groups)
        return Calibration(temperature, shifts, conformity, unseen=(y.positions(), scores / temperature))

    def weighs_classes(self, y: Target) -> bool:
        """A class must weigh a tenth more than another, and more so than chance would make it."""
        labels, logs = np.unique(_labels(y), return_inverse=True)[1], np.log(y.weight)
        means = np.bincount(labels, logs) / np.bincount(labels)
        between = np.var(means[labels]) / max(len(means) - 1, 1)
        return bool(np.ptp(means) > np.log(1.1) and between > 10 * np.var(logs - means[labels]) / len(y))

    def ignores_weights(self, seen_scores: Floats, seen: Target, scores: Floats, unseen: Target) -> bool:
        """Tell whether class weights had little say in a fit, from its errors on seen and unseen rows.

        Weights act through the training errors. They do little in a fit that makes hardly any, or that
        learns the heaviest class by heart and still misses it more often than the others.
        """
        labels = _labels(seen)
        heaviest = np.argmax(np.bincount(labels, seen.weight) / np.bincount(labels).clip(min=1))

        def error_rates(scores: Floats, y: Target) -> tuple[float, float]:
            are_wrong, is_heavy = scores.argmax(axis=1) != y.labels, y.labels == heaviest
            return are_wrong.mean(), np.sum(are_wrong & is_heavy) / max(np.sum(is_heavy), 1)

        (seen_rate, seen_heavy), (rate, heavy) = error_rates(seen_scores, seen), error_rates(scores, unseen)
        return bool(seen_rate < rate / 5 or heavy > max(2 * seen_heavy, rate))

    def score_clip(self, y: Target) -> ScoreClip:
        """Clip log odds at log((n + 2)(k - 1)), which is as sure as n rows of k classes can make a model."""
        return ScoreClip(float(np.log((len(y) + 2) * (len(_code(y).matrix) - 1))))

    def evening_factor(self, training_scores: Callable[[], Floats]) -> float:
        """The scores get the spread of one-hot targets."""
        n_classes = (scores := training_scores()).shape[1]
        return float(np.sqrt(n_classes - 1) / n_classes / (np.sqrt(scores.var(axis=1).mean()) or 1))


CLASSIFICATION = Classification("classification")


def number_in_order(parsed: ParsedTarget, order: tuple[Any, ...] | None) -> ParsedTarget:
    """Number the learned classes from the lowest. `classes` stay sorted, as scikit-learn expects."""
    if parsed.classes is None or parsed.learned is None:
        return parsed
    rising = np.argsort(class_ranks(parsed.classes[parsed.learned], order, "An ordinal codebook"))
    labels = np.argsort(rising)[parsed.target.labels]
    target = replace(parsed.target, labels=labels, values=np.eye(len(rising))[labels])
    return parsed._replace(target=target, learned=parsed.learned[rising])


def _number_labels(
    values: NDArray[Any], classes: NDArray[Any] | None, is_whole: bool
) -> tuple[NDArray[Any], Ints]:
    if classes is None:
        return encode_labels(values, is_whole)
    if ((labels := pd.Index(classes).get_indexer(values)) < 0).any():
        unknown = listed(set(values[labels < 0].tolist()))
        raise DataError(f"y has labels that the model did not learn: {unknown}.")
    return classes, labels


def _labels(y: Target) -> Ints:
    assert y.labels is not None
    return y.labels


def _code(y: Target) -> Code:
    assert y.code is not None
    return y.code
