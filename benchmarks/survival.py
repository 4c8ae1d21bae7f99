"""Survival on ten cohorts, beside scikit-survival in the same run. That is under the GPL, and optional."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from common import print_table, start
from spanfuse import Survival, Views, evaluate
from spanfuse.data.survival_records import records
from spanfuse.tasks.metrics.survival import Window, harrell_c
from study_cases import views_of

MOST_ROWS = 500


class SearchedCoxnet(CoxnetSurvivalAnalysis):
    """The best by Harrell's C of ten strengths down to 1/20 of the largest, on three folds."""

    def fit(self, X, y):
        X, net = np.asarray(X), {"l1_ratio": 0.5, "n_alphas": 10, "alpha_min_ratio": 0.05}
        alphas = CoxnetSurvivalAnalysis(**net).fit(X, y).alphas_
        scores = np.zeros(len(alphas))
        for seen, new in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y["event"]):
            path = CoxnetSurvivalAnalysis(l1_ratio=0.5, alphas=alphas).fit(X[seen], y[seen])
            scores += np.array([harrell_c(y[new], path.predict(X[new], alpha)) for alpha in alphas])
        self.set_params(l1_ratio=0.5, alphas=alphas[: scores.argmax() + 1], fit_baseline_model=True)
        return super().fit(X, y)


def coxnet():
    return make_pipeline(StandardScaler(), SearchedCoxnet())


def cohorts(folder):
    for file in sorted(folder.glob("survival/*.npz")):
        data = np.load(file)
        rows = np.sort(np.random.default_rng(0).permutation(len(data["time"]))[:MOST_ROWS])
        yield (
            file.stem,
            Views(views_of(data, rows)),
            records(data["time"][rows].clip(0), data["event"][rows] > 0),
        )


def print_cohorts(folder):
    models = {"askf": "askf", "auto": "auto", "sparse": "sparse", "Coxnet": coxnet()}
    models["forest"] = RandomSurvivalForest(60)
    frame = pd.concat(
        evaluate(models, X, y, metrics=["harrell_c", "integrated_brier"]).to_frame().assign(cohort=name)
        for name, X, y in cohorts(folder)
    )
    for metric, own in frame.groupby("metric"):
        table = own.pivot_table("mean", "cohort", "model", sort=False)
        table.loc["mean"] = table.mean()
        print_table(metric, ["cohort", *table], table.itertuples())
    seconds = frame.groupby("model", sort=False)["fit_seconds"].mean()
    print_table("Time of a fit, beside Coxnet's", list(models), [seconds[list(models)] / seconds["Coxnet"]])


def generated(n_rows, width):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_rows, 5))
    views = {
        f"v{at}": factors @ rng.normal(size=(5, width)) / 3 + rng.normal(size=(n_rows, width))
        for at in range(4)
    }
    lifetime, followed = rng.exponential(20 * np.exp(-factors[:, 0])), rng.uniform(0, 40, n_rows)
    return views, records(np.ceil(np.minimum(lifetime, followed)), lifetime < followed)


def print_speed():
    rows = []
    for width in (50, 250, 1000):
        (views, y), seconds = generated(1000, width), []
        for model, X in ((Survival("askf"), Views(views)), (coxnet(), np.hstack(list(views.values())))):
            started = time.perf_counter()
            model.fit(X, y)
            seconds.append(time.perf_counter() - started)
        rows.append([width, *seconds, seconds[0] / seconds[1]])
    print_table("1,000 rows of four views", ["columns in each", "askf", "Coxnet", "ratio"], rows)


def print_agreement():
    views, y = generated(300, 2)
    # Where a censoring shares an event's time, scikit-survival weighs that event by the chance after it.
    y["time"] += 0.25 * ~y["event"]
    X, window, gaps = np.hstack(list(views.values())), Window.of(y, 20.5), {}
    for ties in ("efron", "breslow"):
        head = {"use": "convex", "loss": {"use": "cox", "ties": ties}, "penalties": []}
        ours, theirs = Survival({"head": head}).fit(X, y), CoxPHSurvivalAnalysis(ties=ties).fit(X, y)
        gaps[f"coefficients, {ties}"] = np.abs(ours.coefficients()["coefficient"] - theirs.coef_).max()
    risk, times = ours.predict(X).round(1), window.times[2:]
    curves = ours.predict_survival_function(X, window.times)
    # scikit-survival scores no time before the first row ends. Up to then nothing is wrong.
    briers = np.r_[0, 0, metrics.brier_score(y, y, curves[:, 2:], times)[1]]
    gaps |= {
        "Harrell": harrell_c(y, risk) - metrics.concordance_index_censored(y["event"], y["time"], risk)[0],
        "Uno": window.uno_c(y, risk) - metrics.concordance_index_ipcw(y, y, risk, 20.5)[0],
        "AUC": window.time_auc(y, risk) - metrics.cumulative_dynamic_auc(y, y, risk, times)[1],
        "Brier": window.integrated_brier(y, curves) - np.trapezoid(briers, window.times) / 20.5,
    }
    print_table(
        "Differences from scikit-survival on tied times", gaps, [[f"{abs(one):.0e}" for one in gaps.values()]]
    )


def main():
    folder = start(__doc__)
    warnings.simplefilter("ignore", UserWarning)
    print_agreement()
    print_cohorts(folder)
    print_speed()


if __name__ == "__main__":
    main()
