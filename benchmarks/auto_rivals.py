"""What users would pick instead of `auto`. Each takes a case and one split, and predicts its test rows."""

import warnings

import numpy as np
from sklearn import ensemble
from sklearn.metrics import accuracy_score, r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

COSTS, SCALES = [0.1, 1, 10, 100], np.array([0.01, 0.1, 0.3, 1, 10])


def blocks(case, train, test):
    """Each view's form, training rows and test rows. A pairwise view has a column for each training row."""
    for view in (view for _, view in case.x.items()) if case.has_views else [None]:
        if view is None or view.form == "table":
            values = case.x if view is None else view.data
            scaler = StandardScaler().fit(values[train])
            yield "table", scaler.transform(values[train]), scaler.transform(values[test])
        else:
            yield view.form, view.matrix.block(train, train), view.matrix.block(test, train)


def side_by_side(case, train, test):
    _, *sides = zip(*blocks(case, train, test), strict=True)
    return [np.hstack(side) for side in sides]


def kernels(case, train, test, scale=1):
    """For each view, the training and the test kernel, at a mean self-similarity of 1."""
    for form, seen, new in blocks(case, train, test):
        if form == "table":
            seen, new = (rbf_kernel(rows, seen, scale / seen.shape[1]) for rows in (seen, new))
        elif form == "dissimilarity":
            seen, new = seen**2, new**2
            means = seen.mean(axis=0) - seen.mean()
            seen, new = ((rows.mean(axis=1, keepdims=True) + means - rows) / 2 for rows in (seen, new))
        yield [np.asarray(rows, float) / seen.diagonal().mean() for rows in (seen, new)]


def grid_search(n_columns, cls=SVC):
    return GridSearchCV(cls(), {"C": COSTS, "gamma": SCALES / n_columns}, cv=5)


def searched_svc(case, train, test):
    """Over four values of C and five of gamma, with five folds. Views go in as their mean kernel."""
    y = case.y[train]
    if case.has_views:
        means = [
            [np.mean(side, 0) for side in zip(*kernels(case, train, test, s), strict=True)] for s in SCALES
        ]
        searches = [GridSearchCV(SVC(kernel="precomputed"), {"C": COSTS}).fit(seen, y) for seen, _ in means]
        best = np.argmax([search.best_score_ for search in searches])
        return searches[best].predict(means[best][1])
    seen, new = side_by_side(case, train, test)
    if case.is_regression:
        return (
            grid_search(seen.shape[1], SVR).fit(seen, (y - y.mean()) / y.std()).predict(new) * y.std()
            + y.mean()
        )
    return grid_search(seen.shape[1]).fit(seen, y).predict(new)


def on_columns(module, classifier, regressor, **settings):
    def predict(case, train, test):
        seen, new = side_by_side(case, train, test)
        model = getattr(module, regressor if case.is_regression else classifier)(random_state=0, **settings)
        return model.fit(seen, case.y[train]).predict(new)

    return predict


def easy_mkl(case, train, test):
    """MKLpy is under the GPL, so it is no dependency. It needs several kernels."""
    import torch
    from MKLpy.algorithms import EasyMKL

    seen, new = (
        [torch.tensor(one) for one in side] for side in zip(*kernels(case, train, test), strict=True)
    )
    model = EasyMKL(lam=0.1, learner=SVC(C=10), multiclass_strategy="ova")
    return np.asarray(model.fit(seen, torch.tensor(case.y[train])).predict(new))


def real_mlp(case, train, test):
    import pytabkit

    return on_columns(pytabkit, "RealMLP_TD_Classifier", "RealMLP_TD_Regressor", device="cpu")(
        case, train, test
    )


def split_scores(predict, case, splits):
    """A rival's accuracy, or R2, on each of the splits."""
    metric = r2_score if case.is_regression else accuracy_score
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [metric(case.y[test], predict(case, train, test)) for train, test in splits]


RIVALS = {
    "SVC, searched": searched_svc,
    "random forest": on_columns(ensemble, "RandomForestClassifier", "RandomForestRegressor"),
    "gradient boosting": on_columns(
        ensemble, "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
    ),
}
