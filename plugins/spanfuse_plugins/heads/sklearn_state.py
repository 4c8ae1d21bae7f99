"""What a fitted scikit-learn estimator holds: drop the training rows, and check what came from a file."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from spanfuse_plugins.heads.sklearn_allowed import CLASSES

_RECORDS_OF_ROWS = (
    *("oob_decision_function_", "oob_prediction_", "_sample_weight", "cv_results_", "outliers_"),
    *("inlier_mask_", "x_scores_", "y_scores_", "_x_scores", "_y_scores", "transduction_", "labeled_iter_"),
)
_LIBSVM = ("SVC", "NuSVC", "SVR", "NuSVR")
# An empty array takes no room in a file whatever its width, but a product with it does in memory.
_LONGEST_EMPTY = 1_000_000


def parts_of(value: Any) -> Iterator[Any]:
    """Yield every scikit-learn object and sparse matrix in a value, at any depth."""
    seen, waiting = set(), [value]
    while waiting:
        if id(one := waiting.pop()) in seen:
            continue
        seen.add(id(one))
        if isinstance(one, dict):
            waiting += [*one, *one.values()]
        elif isinstance(one, list | tuple | set):
            waiting += one
        elif isinstance(one, np.ndarray) and one.dtype == object:
            waiting += one.flat
        elif issparse(one) or type(one).__module__.startswith("sklearn."):
            yield one
            waiting += getattr(one, "__dict__", {}).values()


def drop_rows(model: Any) -> None:
    """Remove, in place, whatever describes single training rows and is not needed to predict."""
    for part in parts_of(model):
        name, state = type(part).__name__, getattr(part, "__dict__", {})
        for record in (*_RECORDS_OF_ROWS, *(["labels_"] if name.endswith("KMeans") else [])):
            state.pop(record, None)
        if state.get("kernel") != "linear":
            continue
        if "X_fit_" in state and name == "KernelRidge":
            weights, outputs = np.atleast_2d(part.dual_coef_.T @ part.X_fit_), part.dual_coef_.shape[1:]
            part.X_fit_, part.dual_coef_ = weights, np.eye(len(weights)).reshape(-1, *outputs)
        elif "support_" in state and name in _LIBSVM and not part._sparse:
            _fold_support_vectors(part)


def _fold_support_vectors(svm: Any) -> None:
    """Make the weights of each duel of a linear SVM its only support vector, held by the first class."""
    n_classes, is_classifier = len(svm._n_support), hasattr(svm, "classes_")
    first, second = np.triu_indices(n_classes, 1)
    svm.support_vectors_, svm.support_ = np.array(svm.coef_), np.arange(len(first), dtype=np.int32)
    svm.dual_coef_ = np.ascontiguousarray(np.eye(n_classes - 1)[:, second - 1])
    # For two classes, scikit-learn shows the opposite of libsvm's sign.
    svm._dual_coef_ = -svm.dual_coef_ if is_classifier and n_classes == 2 else svm.dual_coef_
    svm._n_support = np.bincount(first if is_classifier else [0, 1], minlength=n_classes).astype(np.int32)


def check_state(model: Any) -> None:
    """Refuse arrays that scikit-learn's compiled code would read or write beyond."""
    for part in parts_of(model):
        name = type(part).__name__
        if issparse(part):
            if part.format not in ("csr", "csc"):
                raise ValueError(f"it holds a {name}, which no fit gives")
            part.check_format(full_check=True)
        elif hasattr(part, "get_params"):
            # Histogram boosting is saved as plain arrays, and nothing checks its own form.
            if name not in CLASSES or name.startswith("HistGradientBoosting"):
                raise ValueError(f"it holds a {name}, which is not known to be safe")
            if any(callable(getattr(type(part), key, None)) for key in vars(part)) or not _is_sound(part):
                raise ValueError(f"the arrays of its {name} do not fit each other")
            if (getattr(part, "n_jobs", None) or 1) > (os.cpu_count() or 1):
                part.n_jobs = -1


def _is_sound(part: Any) -> bool:
    """Whether its arrays agree. One that has none is the unfitted template that an ensemble keeps."""
    arrays = [one for one in vars(part).values() if isinstance(one, np.ndarray)]
    if any(max(one.shape, default=0) > max(one.size, _LONGEST_EMPTY) for one in arrays):
        return False
    if hasattr(part, "support_vectors_") or hasattr(part, "_n_support"):
        return _is_sound_svm(part)
    if hasattr(part, "_fit_X") and "Neighbors" in type(part).__name__:
        return _is_sound_neighbours(part)
    return not hasattr(part, "cluster_centers_") or part.cluster_centers_.shape[1:] == (part.n_features_in_,)


def _is_sound_svm(svm: Any) -> bool:
    (n_classes,), (n_vectors,) = svm._n_support.shape, svm._dual_coef_.shape[1:]
    n_duels, is_classifier = n_classes * (n_classes - 1) // 2, svm._impl in ("c_svc", "nu_svc")
    if svm.kernel == "precomputed":
        are_placed = not svm._sparse and np.all((svm.support_ >= 0) & (svm.support_ < svm.shape_fit_[0]))
    else:
        are_placed = svm.support_vectors_.shape == (n_vectors, svm.n_features_in_)
    has_odds = getattr(svm, "_effective_probability", svm.probability) or svm._probA.size
    return bool(
        are_placed
        and isinstance(svm.kernel, str)
        and n_classes == (len(svm.classes_) if is_classifier else 2) > 1
        and (not is_classifier or (svm._n_support.min() >= 0 and svm._n_support.sum() == n_vectors))
        and svm.support_.shape == (n_vectors,)
        and svm._dual_coef_.size == (n_classes - 1) * n_vectors
        and svm._intercept_.shape == (n_duels,)
        and svm._probA.shape == svm._probB.shape == (n_duels if has_odds else 0,)
        and (not svm._sparse or svm.support_vectors_.format == "csr")
    )


def _is_sound_neighbours(part: Any) -> bool:
    n_rows, width = part._fit_X.shape
    shapes = {"p": (), "w": (width,), "V": (width,), "VI": (width, width)}
    options = {key: value for key, value in part.effective_metric_params_.items() if value is not None}
    return bool(
        (n_rows, width) == (part.n_samples_fit_, part.n_features_in_)
        and (part.n_neighbors or 0) <= n_rows
        and all(np.shape(value) == shapes.get(key) for key, value in options.items())
        and (not hasattr(part, "_y") or len(part._y) == n_rows)
        and (not hasattr(part, "classes_") or np.isin(part._y, np.arange(len(part.classes_))).all())
    )
