"""`signature` beside a lasso of as many columns, on the outside sets and the survival cohorts."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import lars_path
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from common import median_seconds, print_table, start, verdict
from outside import splits_of
from spanfuse import Classifier, Survival, Views, evaluate
from study_cases import views_of


class ShortLasso(ClassifierMixin, BaseEstimator):
    """The last point of the lasso's path that has at most ten columns."""

    def fit(self, X, y):
        self.classes_, path = (
            np.unique(y),
            lars_path(np.asarray(X), y - y.mean(), method="lasso", max_iter=40)[2],
        )
        self.coef_ = path[:, np.flatnonzero(np.count_nonzero(path, axis=0) <= 10)[-1]]
        return self

    def predict_proba(self, X):
        chances = expit(4 * np.asarray(X) @ self.coef_)
        return np.column_stack([1 - chances, chances])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def aucs(file, models):
    """Radiomics sets pool the predictions of their source's folds, and the others average ten folds."""
    data = np.load(file)
    y = np.unique(data["y"], return_inverse=True)[1]
    folds = (
        splits_of(data["test_masks"])
        if "test_masks" in data
        else StratifiedKFold(10, shuffle=True, random_state=0)
    )
    held = evaluate(models, Views(views_of(data)), y, metrics="roc_auc", cv=folds).predictions
    held["part"] = 0 if "test_masks" in data else held["fold"]
    by_part = held.groupby(["model", "part"]).apply(
        lambda own: roc_auc_score(own["truth"], own["probability_1"])
    )
    return by_part.groupby("model").mean().rename(file.stem)


def outside_files(folder):
    return [
        file
        for suite in ("radiomics", "microbiome")
        for file in sorted(folder.glob(f"outside/{suite}/*.npz"))
    ]


def print_survival(folder):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    from survival import cohorts

    class ShortCoxnet(CoxnetSurvivalAnalysis):
        def predict(self, X):
            return (
                np.asarray(X) @ self.coef_[:, np.flatnonzero(np.count_nonzero(self.coef_, axis=0) <= 15)[-1]]
            )

    rival = make_pipeline(StandardScaler(), ShortCoxnet(l1_ratio=1.0, alpha_min_ratio=0.1))
    models = {"signature": Survival("signature", {"head.size": 15}), "Coxnet": rival}
    found = {name: evaluate(models, X, y).to_frame()["mean"][:2].tolist() for name, X, y in cohorts(folder)}
    table = pd.DataFrame(found, list(models)).T
    print_table(
        "Harrell's C of 15 columns", ["cohort", *models], [*table.itertuples(), ["mean", *table.mean()]]
    )


def print_times():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 5))
    X = Views(
        {
            name: 0.3 * factors @ rng.normal(size=(5, 10_000)) + rng.normal(size=(200, 10_000))
            for name in "abc"
        }
    )
    teacher = Classifier("signature").fit(X, factors[:, 0] > 0).report_["spec"]["head"]["teacher"]
    jobs = [lambda spec=spec: Classifier(spec).fit(X, factors[:, 0] > 0) for spec in ("signature", teacher)]
    own, taught = median_seconds(*jobs, repeats=5)
    print_table("A fit on 200 x 30,000", ["seconds", "teacher", "ratio"], [[own, taught, own / taught]])


def main():
    folder = start(__doc__)
    warnings.simplefilter("ignore", UserWarning)
    print_times()
    models = {"signature": "signature", "lasso": make_pipeline(StandardScaler(), ShortLasso())}
    table = pd.DataFrame(aucs(file, models) for file in outside_files(folder))[list(models)]
    print_table(
        "AUC of ten columns", ["set", *models], [*table.itertuples(), ["mean", *(means := table.mean())]]
    )
    print(f"0.70, and 0.025 ahead: {verdict(means['signature'] >= max(0.7, means['lasso'] + 0.025))}\n")
    print_survival(folder)


if __name__ == "__main__":
    main()
