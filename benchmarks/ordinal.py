"""The ordinal code beside each spec's own, on ordered classes."""

import warnings

import numpy as np

from common import print_table, start
from spanfuse import Classifier, Views, evaluate, read


def main():
    folder = start(__doc__)
    warnings.simplefilter("ignore", UserWarning)
    liver, rows = np.load(folder / "studies/liver_dose_ordinal.npz"), []
    doses = Views(gene=liver["view_gene"], clinic=liver["view_clinic"]), liver["y"]
    wines = read(folder / "as_found/winequality-red.csv", drop="Id"), None
    for name, (X, y), repeats in (("liver doses", doses, 5), ("wine qualities", wines, 1)):
        for spec in ("askf", "svc", "sparse", "bls"):
            models = [Classifier(spec), Classifier(spec, {"codebook": "ordinal"})]
            frame = evaluate(
                models, X, y, metrics=["mae_steps", "quadratic_kappa"], repeats=repeats
            ).to_frame()
            rows.append([name, spec, *frame["mean"].iloc[[0, 2, 1, 3]]])
    header = ["data", "spec", "steps, nominal", "steps, ordinal", "kappa, nominal", "kappa, ordinal"]
    print_table("Five folds", header, rows)


if __name__ == "__main__":
    main()
