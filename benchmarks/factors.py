"""`Factors` beside mofapy2, imputed views beside two rivals, `block-pls`, and the time of `explore`.

mofapy2 is not installed with the project. Without it, its table is left out.
"""

import io
import warnings
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.impute import KNNImputer

from common import median_seconds, print_table, start, verdict
from spanfuse import Classifier, Factors, Views, explore
from study_cases import views_of

FITTED = ("breast_tcga", "miniacc", "rosmap", "cll_ighv", "franzosa_ibd", "pregnancy")
IMPUTED = (*FITTED, "ihmp_ibd", "prism_ibd", "stabl_ssi", "tcga_brca", "msrc_v1", "prokaryotic", "emulsions")


def load(folder, name):
    (file,) = folder.glob(f"s*/{name}.npz")
    return np.load(file)


def planted(widths, n_rows=200, absent=0.2):
    """Ten factors, each in some of the views. A share of the rows lacks each view but the first."""
    rng = np.random.default_rng(0)
    factors, views = rng.normal(size=(n_rows, 10)), {}
    for at, width in enumerate(widths):
        loadings = rng.normal(size=(10, width)) * (rng.random((10, 1)) < 0.7) * 0.3
        views[f"view{at}"] = factors @ loadings + rng.normal(size=(n_rows, width))
        views[f"view{at}"][rng.random(n_rows) < absent * bool(at)] = np.nan
    return views


def standard_scores(views):
    """Without the constant columns."""
    kept = {name: own[:, np.nanstd(own, axis=0) > 0].astype(float) for name, own in views.items()}
    return {name: (own - np.nanmean(own, axis=0)) / np.nanstd(own, axis=0) for name, own in kept.items()}


def mofa(views):
    from mofapy2.run.entry_point import entry_point

    with redirect_stdout(io.StringIO()):
        model = entry_point()
        model.set_data_options()
        model.set_data_matrix([[own.copy()] for own in views.values()], likelihoods=["gaussian"] * len(views))
        model.set_model_options(factors=10, spikeslab_weights=False, ard_weights=True)
        model.set_train_options(convergence_mode="fast", seed=0)
        model.build()
        model.run()
    return model.model.nodes["Z"].getExpectation()


def ours(views):
    return Factors(n_components=10).fit_transform(Views(views))


def explained(views, factors):
    """The mean over the views of R², from each column's least squares on the factors where it is known."""
    shares = []
    for values in views.values():
        patterns, kinds = np.unique(~np.isnan(values), axis=1, return_inverse=True)
        error = 0
        for at, rows in enumerate(patterns.T):
            own = values[rows][:, kinds.ravel() == at]
            error += np.sum((own - factors[rows] @ np.linalg.lstsq(factors[rows], own)[0]) ** 2)
        shares.append(1 - error / np.nansum(values**2))
    return float(np.mean(shares))


def beside_mofa(folder):
    sets = {"generated, 200 x 10,000": planted([6000, 3700, 300])}
    sets |= {name: views_of(load(folder, name)) for name in FITTED}
    for name, views in sets.items():
        views = standard_scores(views)
        own, theirs = (explained(views, fit(views)) for fit in (ours, mofa))
        times = median_seconds(partial(ours, views), partial(mofa, views), repeats=3)
        is_met = own > theirs - 0.01 and times[1] / times[0] > (10 if name.startswith("generated") else 1)
        yield name, own, theirs, *times, f"{times[1] / times[0]:.1f}", verdict(is_met)


def imputation_errors(views):
    """Each view in turn is struck out of a quarter of its rows. The errors are in standard deviations."""
    rng, errors = np.random.default_rng(1), []
    has = {name: ~np.isnan(own).all(axis=1) for name, own in views.items()}
    for name, truth in views.items():
        rows = has[name] & (sum(has.values()) > 1) & (rng.random(len(truth)) < 0.25)
        struck = {name: np.where(rows[:, None], np.nan, truth)} | {
            k: v for k, v in views.items() if k != name
        }
        neighbours = KNNImputer(keep_empty_features=True).fit_transform(np.hstack(list(struck.values())))
        filled = Factors().fit(Views(struck)).impute(Views(struck))[name].data.to_numpy()
        guesses = filled[rows], np.nanmean(struck[name], axis=0), neighbours[rows, : truth.shape[1]]
        errors.append([np.sqrt(np.nanmean((truth[rows] - guess) ** 2)) for guess in guesses])
    return np.mean(errors, axis=0)


def three_factors():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(100, 3))
    return {name: factors @ rng.normal(size=(3, 200)) + rng.normal(size=(100, 200)) for name in "ab"}


def count_swaps(views):
    """Two rows of the second view are swapped, and `explore` must name both."""
    rng, name, found = np.random.default_rng(0), list(views)[1], 0
    for _ in range(20):
        pair, swapped = rng.choice(len(views[name]), 2, replace=False), views[name].copy()
        swapped[pair] = swapped[pair[::-1]]
        tables = explore(Views(views | {name: swapped})).tables.get("Samples whose views disagree")
        found += bool(tables) and set(pair + 1) <= set(tables[0]["sample"])
    return found


def main():
    folder = start(__doc__)
    warnings.simplefilter("ignore")
    if find_spec("mofapy2"):
        header = ["data", "R²", "mofapy2", "seconds", "mofapy2", "times faster", ""]
        print_table("Ten factors", header, beside_mofa(folder))
    errors = {name: imputation_errors(standard_scores(views_of(load(folder, name)))) for name in IMPUTED}
    errors["mean"] = np.mean(list(errors.values()), axis=0)
    rows = [(name, *own, verdict(own.argmin() == 0)) for name, own in errors.items()]
    print_table("An imputed view's RMSE", ["study", "factors", "means", "KNNImputer", ""], rows)
    data = load(folder, "breast_tcga")
    X, y, is_test = Views(views_of(data)), data["y"], data["is_test"]
    n_right = np.sum(Classifier("block-pls").fit(X[~is_test], y[~is_test]).predict(X[is_test]) == y[is_test])
    print_table("block-pls on breast_tcga", ["right of 70", ""], [(n_right, verdict(n_right >= 65))])
    sets = {"three strong factors": three_factors()}
    sets |= {name: views_of(load(folder, name)) for name in ("breast_tcga", "rosmap")}
    print_table(
        "Of 20 random swaps", ["data", "found"], [(name, count_swaps(own)) for name, own in sets.items()]
    )
    wide = Views(planted([20_000, 9000, 1000]))
    (seconds,) = median_seconds(partial(explore, wide, sites=np.arange(200) % 4), repeats=3)
    print_table("explore on 200 x 30,000", ["seconds", ""], [(seconds, verdict(seconds < 10))])


if __name__ == "__main__":
    main()
