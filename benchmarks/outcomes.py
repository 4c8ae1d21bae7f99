"""Several quantities with gaps, several labels and competing risks, beside peers and published values."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from common import print_table, start_parts
from spanfuse import Survival, Views, evaluate
from spanfuse.api import FollowUp
from study_cases import views_of

COX = {"head": {"use": "convex", "penalties": []}}
HORIZON = 5


def study(file):
    data = np.load(file)
    return data, Views(views_of(data))


def means(found):
    return found.to_frame().pivot(index="model", columns="metric", values="mean")


def drugs(folder):
    data, X = study(folder / "gdsc_seven_drugs.npz")
    y = pd.DataFrame(data["y"], columns=data["target_names"])
    y = y.mask(np.random.default_rng(0).random(y.shape) < 0.2)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 5, 13)))
    found = evaluate({"auto": "auto", "askf": "askf", "ridge": ridge}, X, y, metrics=["r2", "spearman"])
    for metric, own in found.by_target.groupby("metric"):
        table = own.pivot(index="target", columns="model", values="mean")[["auto", "askf", "ridge"]]
        table.loc["mean"] = table.mean()
        print_table(f"{metric}, five folds", ["drug", *table], table.reset_index().to_numpy().tolist())


def emotions(folder):
    data, X = study(folder / "emotions.npz")
    y, is_test = pd.DataFrame(data["y"], columns=data["label_names"]), data["is_test"]
    models = {"askf": "askf", "auto": "auto", "forest": RandomForestClassifier(300)}
    metrics = ["hamming_loss", "roc_auc", "log_loss"]
    fixed = evaluate(models, X[~is_test], y[~is_test], test=(X[is_test], y[is_test]), metrics=metrics)
    for title, found in (("The test rows", fixed), ("Five folds", evaluate(models, X, y, metrics=metrics))):
        table = means(found).loc[list(models), metrics]
        print_table(title, ["model", *table], table.reset_index().to_numpy().tolist())


def breast(folder):
    data, X = study(folder / "breast_competing.npz")
    y, is_test = pd.DataFrame({"time": data["time"], "cause": data["event"]}), data["is_test"]
    training, test = (X[~is_test], y[~is_test]), (X[is_test], y[is_test])
    known = FollowUp(data["time"], data["event"] > 0, np.zeros(len(y), int)).take(is_test)
    observed = known.aalen_johansen(np.array([HORIZON]), data["event"][is_test] == 1)[0]
    models, metrics = {"Cox": COX, "askf": "askf", "auto": "auto"}, ["uno_c", "horizon_auc", "horizon_brier"]
    table = means(evaluate(models, *training, test=test, metrics=metrics, horizon=HORIZON))
    rows = [["published", 0.71, 0.71, 0.09, 0.81]]
    for name, spec in models.items():
        expected = Survival(spec, random_state=0).fit(*training).predict_incidence(test[0], HORIZON)[:, 0, 0]
        rows.append([name, *table.loc[name, metrics], observed / expected.mean()])
    print_table("Recurrence within five years", ["model", "C", "AUC", "Brier", "observed / expected"], rows)


def main():
    cases = {one.__name__: one for one in (drugs, emotions, breast)}
    folder, parts = start_parts(__doc__, list(cases))
    warnings.simplefilter("ignore", UserWarning)
    for part in parts:
        cases[part](folder / "outcomes")


if __name__ == "__main__":
    main()
