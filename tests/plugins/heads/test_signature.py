import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from spanfuse import Classifier, Regressor, Similarity, Survival, Views, evaluate, load, plots, report
from spanfuse.errors import DataError, SpecError
from spanfuse_plugins.heads.signature.forward import place_knots, select_forward

N = 150
pytestmark = pytest.mark.filterwarnings("ignore::spanfuse.errors.UnfamiliarRowsWarning")


def study(seed=0, width=60):
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(N, width))
    genes = pd.DataFrame(np.exp(logs)).add_prefix("g")
    clinical = pd.DataFrame({"age": rng.normal(60, 9, N), "sex": rng.choice(["f", "m"], N)})
    signal = logs[:, 0] - logs[:, 1] + (clinical["sex"] == "m").to_numpy() + 0.5 * rng.normal(size=N)
    genes.loc[::9, "g0"], genes["copy"] = np.nan, genes["g1"] * np.exp(0.1 * rng.normal(size=N))
    clinical.loc[::11, "sex"] = None
    return genes, clinical, signal


def follow_up(signal):
    times = np.random.default_rng(0).exponential(np.exp(-signal))
    return pd.DataFrame({"time": times.clip(max=2), "event": times < 2})


def sums_from_print(text, sheet):
    """Follow the printed tables, as a person would."""
    sums = []
    for table in (one for one in text.split("\n\n") if one.startswith("view")):
        *lines, last = (re.split(r"\s{2,}", line.strip()) for line in table.splitlines()[1:])
        total = np.full(len(sheet), float(last[-1]))
        for _, name, _, missing, pairs in lines:
            column, _, category = name.partition(" = ")
            values = 1.0 * (sheet[column].fillna("(gap)") == category) if category else sheet[column]
            knots, points = np.array([pair.split(": ") for pair in pairs.split(", ")], float).T
            total += np.where(values.isna(), float(missing), np.interp(values, knots, points))
        sums.append(total)
    return np.column_stack(sums)


def test_forward_selection_takes_what_trying_every_column_would():
    rng = np.random.default_rng(0)
    columns, targets = rng.normal(size=(30, 12)) @ rng.normal(size=(12, 12)), rng.normal(size=(30, 2))

    def loss(some):
        own = columns[:, some]
        weights = np.linalg.solve(own.T @ own + 3 * np.eye(len(some)), own.T @ targets)
        return np.sum((targets - own @ weights) ** 2) + 3 * np.sum(weights**2)

    chosen = [7]
    for _ in range(5):
        chosen.append(min(set(range(12)) - set(chosen), key=lambda at: loss([*chosen, at])))
    assert select_forward(columns, targets, 3.0, 6, [7]).tolist() == chosen


@pytest.mark.parametrize("zeros", [0, 0.5, 0.9])
def test_a_few_knots_follow_the_ranks_of_skewed_abundances(zeros):
    rng = np.random.default_rng(0)
    values = np.exp(2 * rng.normal(size=400)) * (rng.random(400) >= zeros)
    knots, ranks = place_knots(values, 6)
    assert len(knots) <= 6
    assert np.abs(np.interp(values, knots, ranks) - pd.Series(values).rank(pct=True)).max() < 0.08


@pytest.mark.parametrize("kind", ["two classes", "three classes", "quantity", "survival"])
def test_the_printed_formula_gives_the_predictions_of_far_and_gappy_rows(kind, tmp_path):
    (genes, clinical, signal), (new_genes, new_clinical, _) = study(), study(1)
    new_genes.iloc[:5] *= 1e4
    estimator, y = {
        "two classes": (Classifier, np.where(signal > 1, "cancer", "control")),
        "three classes": (Classifier, np.digitize(signal, [0, 1])),
        "quantity": (Regressor, 100 + signal),
        "survival": (Survival, follow_up(signal)),
    }[kind]
    fitted = estimator("signature", {"head.size": 4, "head.include": "sex"})
    fitted.fit(Views(genes=genes, clinical=clinical), y).save(tmp_path / "model")
    model, new = load(tmp_path / "model"), Views(genes=new_genes, clinical=new_clinical)
    sums = sums_from_print(text := str(model.formula()), new_genes.join(new_clinical))
    if kind == "survival":
        limits = map(float, re.search(r"between (\S+) and (\S+)\. ", text).groups())
        baseline = np.array([line.split()[1:3] for line in text.split("\n\n")[-1].splitlines()[1:]], float)
        by_hand = np.exp(-np.interp([0.3, 1.5], *baseline.T) * np.exp(sums.clip(*limits)))
        np.testing.assert_allclose(by_hand, model.predict_survival_function(new, [0.3, 1.5]), atol=2e-4)
    elif kind == "quantity":
        np.testing.assert_allclose(sums[:, 0], model.predict(new), atol=2e-4)
    else:
        by_hand = expit(np.hstack([sums, -sums])) if kind == "two classes" else softmax(sums, axis=1)
        np.testing.assert_allclose(by_hand, model.predict_proba(new), atol=2e-4)
    assert len({name.partition(" = ")[0] for name in model.formula().to_frame()["column"]}) == 4


@pytest.mark.parametrize("strata", [(), ("north", "south")])
def test_the_table_of_points_alone_gives_the_chances_of_survival(strata):
    genes, _, signal = study(width=5)
    X, y, times = genes.fillna(1), follow_up(signal), [0.3, 1.5]
    y = y.assign(stratum=np.resize(strata, N)) if strata else y
    model = Survival("signature", {"head.size": 3}).fit(X, y)
    table = model.formula().to_frame()

    def series(row, name, suffix=""):
        return row.filter(regex=rf"^{name}_\d+{re.escape(suffix)}$").dropna().to_numpy(float)

    first, suffix = table.iloc[0], " (south)" * bool(strata)
    points = [
        np.interp(X[one.column], series(one, "value"), series(one, "points")) for _, one in table.iterrows()
    ]
    risks = np.clip(sum(points) + first.constant, first.lowest_risk, first.highest_risk)
    hazards = series(first, "cumulative_hazard", suffix)
    by_hand = np.exp(-np.outer(np.exp(risks), np.interp(times, series(first, "time"), hazards)))
    chosen = {"strata": ["south"] * N} if strata else {}
    np.testing.assert_allclose(by_hand, model.predict_survival_function(X, times, **chosen), atol=1e-9)
    np.testing.assert_allclose(series(first, "survival", suffix), np.exp(-hazards))


def test_it_finds_the_planted_columns_and_names_their_copies():
    genes, clinical, signal = study()
    model = Regressor("signature", {"head.size": "auto"}).fit(genes.join(clinical), signal)
    table = model.formula().to_frame().set_index("column")
    (twin,) = {"g1", "copy"} & set(table.index[:2])
    assert len(table) <= 6
    assert table.loc["g0", "frequency"] > 0.9
    assert twin == "copy" or "copy" in table.index or table.loc[twin, "near_copies"] == "copy"
    assert len(plots.sizes(model).axes[0].lines[0].get_xdata()) == 30


def test_it_reads_only_its_columns_however_they_come(tmp_path):
    genes, clinical, signal = study(width=3000)
    noise = Similarity(np.eye(N))
    model = Regressor("signature", {"head.size": 4, "head.include": "clinical:age"})
    wanted = model.fit(X := Views(genes=genes, clinical=clinical, other=noise), signal).predict(X)
    used = list({name.partition(" = ")[0] for name in model.formula().to_frame()["column"]})
    sheet = genes.join(clinical)[used]
    np.testing.assert_array_equal(model.predict(sheet), wanted)
    np.testing.assert_array_equal(model.predict(Views(genes=genes.to_numpy(), clinical=clinical)), wanted)
    with pytest.raises(DataError, match="lacks the columns 'age', which the model uses"):
        model.predict(sheet.drop(columns="age"))
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 20_000
    assert b"g2999" not in (tmp_path / "model").read_bytes()


def test_columns_of_an_array_keep_their_positions():
    X = np.random.default_rng(0).normal(size=(80, 30))
    model = Regressor("signature", {"head.size": 2}).fit(X, y := X[:, 7] - X[:, 21])
    assert {*model.formula().to_frame()["column"]} == {*model.importance(X, y)["column"]} == {7, 21}
    with pytest.raises(DataError, match="expecting 30"):
        model.predict(X[:, [21, 7]])
    named = pd.DataFrame(X, columns=range(1, 31))
    model.set_params(head__include="5", head__size=3).fit(named, y)
    assert {*model.formula().to_frame()["column"]} == {5, 8, 22}
    np.testing.assert_array_equal(model.predict(named[[22, 8, 5]]), model.predict(X))


def test_the_selected_columns_alone_are_never_cross_validated(tmp_path):
    X, y = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 500))).add_prefix("g"), np.arange(60) % 2
    model = Classifier("signature").fit(X, y)
    for refit in (evaluate, partial(report, cv=3)):
        with pytest.raises(DataError, match="selected its columns from 500, and these rows have 10"):
            refit(model, X[model.report_["signature"]], y)


@pytest.mark.parametrize("meaning", ["zero", "below-detection"])
def test_the_formula_follows_the_gaps_meaning_and_a_recalibration(meaning):
    (genes, _, signal), (new, _, truth) = study(width=5), study(1, width=5)
    model = Regressor("signature").fit(Views(genes=genes, gaps=meaning), signal).adapt(3 * new, truth + 20)
    by_hand = sums_from_print(str(model.formula()), 3 * new)[:, 0]
    np.testing.assert_allclose(by_hand, model.predict(3 * new), atol=1e-3)


def test_evaluate_repeats_the_selection_and_so_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    found = evaluate("signature", rng.normal(size=(100, 800)), np.arange(100) % 2, metrics="roc_auc")
    assert found.to_frame()["mean"][0] < 0.62


def test_a_column_that_only_marks_a_site_is_passed_over():
    rng, sites = np.random.default_rng(0), np.arange(300) % 2
    y = rng.random(300) < 0.15 + 0.7 * sites
    X = pd.DataFrame({"virus": sites + 0.1 * rng.random(300), "marker": y + 1.5 * rng.normal(size=300)})
    model = Classifier("signature", {"head.size": 1})
    assert model.fit(X, y).report_["signature"] == ["virus"]
    assert model.fit(X, y, sites=sites).report_["signature"] == ["marker"]
    with pytest.raises(DataError, match="same within each site"):
        model.fit(X, y, sites=y)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"head.include": "weight"}, "'weight' is no table, and no column"),
        ({"head.include": "clinical", "head.size": 1}, "names 2 columns"),
        ({"encoders": ["standardize"]}, "without encoders"),
    ],
)
def test_what_cannot_be_done_is_refused(overrides, message):
    genes, clinical, signal = study(width=5)
    with pytest.raises(SpecError, match=message):
        Regressor("signature", overrides).fit(Views(genes=genes, clinical=clinical), signal).formula()


@pytest.mark.parametrize("is_member", [False, True])
def test_a_view_that_is_forced_in_can_still_be_left_out_to_see_what_it_adds(is_member):
    genes, clinical, signal = study(width=5)
    spec = {"extends": "signature", "head": {"include": "clinical"}}
    model = Regressor({"head": {"use": "vote", "members": {"short": spec}}} if is_member else spec)
    gains = evaluate(model, Views(genes=genes, clinical=clinical), signal, by_view=True, cv=3).by_view
    assert (gains["gain"] > 0).all()
