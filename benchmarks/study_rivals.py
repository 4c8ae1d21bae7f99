"""What a user of scikit-learn would write for a study. Each gives probabilities or values."""

import warnings

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def standardised(model):
    # A column that is constant but for rounding would blow up in the test rows.
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), VarianceThreshold(1e-20), StandardScaler(), model
    )


def columns(study):
    return np.hstack(list(study.views.values()), dtype=np.float64)


def searched_logistic():
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-4, 2, 7)}, cv=3)
    return standardised(search)


def forest(study, train, test):
    model, X = standardised(RandomForestClassifier(300, random_state=0)), columns(study)
    return model.fit(X[train], study.y[train]).predict_proba(X[test])


def logistic(study, train, test):
    X = columns(study)
    return searched_logistic().fit(X[train], study.y[train]).predict_proba(X[test])


def lasso(study, train, test):
    X, y = columns(study), study.y[train]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if y.dtype.kind == "f":
            return standardised(LassoCV(alphas=20, cv=3)).fit(X[train], y).predict(X[test])
        model = OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0))
        search = GridSearchCV(model, {"estimator__C": np.logspace(-2, 2, 7)}, scoring="neg_log_loss", cv=3)
        return standardised(search).fit(X[train], y).predict_proba(X[test])


def late(study, train, test):
    """The mean probability of a logistic model for each view that the row has."""
    total = np.zeros((len(test), len(np.unique(study.y[train]))))
    for X in study.views.values():
        has_view = ~np.isnan(X).all(axis=1)
        seen = train[has_view[train]]
        model = searched_logistic().fit(X[seen].astype(np.float64), study.y[seen])
        total += model.predict_proba(X[test].astype(np.float64)) * has_view[test, None]
    return total / total.sum(axis=1, keepdims=True)


def pls(study, train, test):
    X, groups = columns(study), None if study.groups is None else study.groups[train]
    splitter = KFold(5, shuffle=True, random_state=0) if groups is None else GroupKFold(5)
    search = GridSearchCV(
        standardised(PLSRegression(scale=False)),
        {"plsregression__n_components": range(1, 13)},
        cv=splitter,
        scoring="neg_mean_squared_error",
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")
        return search.fit(X[train], study.y[train], groups=groups).predict(X[test]).ravel()
