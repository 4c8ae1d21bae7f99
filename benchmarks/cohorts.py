"""Two studies, each from its data to a signature that is validated on another platform, and its report."""

import numpy as np
import pandas as pd

from common import print_table, start, verdict
from parts import RESULTS
from spanfuse import Classifier, Survival, Views, evaluate, report


def load(file):
    data = np.load(file)
    names = [key.removeprefix("view_") for key in data if key.startswith("view_")]
    tables = {name: pd.DataFrame(data[f"view_{name}"], columns=data[f"columns_{name}"]) for name in names}
    return Views(tables), data, data["is_test"]


def colorectal(folder):
    X, data, new = load(folder / "crc_shotgun_to_16s.npz")
    y, sites = data["y"], data["groups"]
    model = Classifier("signature", {"threshold": {"sensitivity": 0.9}})
    result = evaluate(model, X[~new], y[~new], sites=sites[~new], metrics="roc_auc")
    adapted = model.fit(X[~new], y[~new], sites=sites[~new]).adapt(X[new])
    return report(adapted, X[new], y[new], evaluation=result)


def breast(folder):
    X, data, new = load(folder / "breast_nki_to_vdx_raw.npz")
    y = pd.DataFrame({"time": data["time"], "event": data["event"]})
    model = Survival("signature", {"head.include": "clinical"}).fit(X[~new], y[~new])
    return report(model.adapt(X[new]), X[new], y[new], evaluation=evaluate(model, X[~new], y[~new]))


def concordances(file, spec):
    """On the second cohort, as the model is and once it is adapted."""
    X, data, new = load(file)
    y = pd.DataFrame({"time": data["time"], "event": data["event"]})
    model = Survival(spec, random_state=0).fit(X[~new], y[~new])
    return [one.score(X[new], y[new]) for one in (model, model.adapt(X[new]))]


def main():
    folder = start(__doc__) / "cohorts"
    RESULTS.mkdir(exist_ok=True)
    for study in (colorectal, breast):
        (page := study(folder)).save(RESULTS / f"{study.__name__}.html")
        table = page.tables["Held-out scores"][0]
        print_table(study.__name__, list(table), table.to_numpy().tolist())
    rows = [
        [
            spec,
            *concordances(folder / "breast_nki_to_vdx_raw.npz", spec),
            concordances(folder / "breast_nki_to_vdx.npz", spec)[0],
        ]
        for spec in ("askf", "auto", "signature")
    ]
    print_table("Harrell's C on VDX", ["spec", "raw", "adapted", "standardised by hand"], rows)
    print(f"within 0.01: {verdict(all(adapted > by_hand - 0.01 for *_, adapted, by_hand in rows))}\n")


if __name__ == "__main__":
    main()
