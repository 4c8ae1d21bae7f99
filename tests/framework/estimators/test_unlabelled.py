import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.impute import KNNImputer
from sklearn.metrics import adjusted_rand_score

from samples import UNLABELLED_SPECS, blobs, planted_factors
from spanfuse import (
    Classifier,
    Clusterer,
    Factors,
    Views,
    evaluate,
    load,
    plots,
    read,
    report,
    run_experiment,
)
from spanfuse.api import DataError, DataWarning, SpecError, adjusted_rand
from spanfuse.data.batches import associate
from spanfuse.tasks.metrics.clustering import matched_accuracy

FACTOR_SPECS = [name for name in UNLABELLED_SPECS if name != "fused-graph"]


def frames(n_rows=160):
    tables, ids = planted_factors(n_rows, 12)[0], [f"s{at}" for at in range(n_rows)]
    return Views({name: pd.DataFrame(50 + 3 * own, ids).add_prefix(name) for name, own in tables.items()})


@pytest.mark.parametrize("spec", FACTOR_SPECS)
def test_rows_are_placed_one_by_one_with_any_views_and_alike_after_saving(spec, tmp_path, recwarn):
    X = frames()
    model = Factors(spec, n_components=3, random_state=0).fit(X[:120])
    whole, fewer = model.transform(X[120:]), model.transform(X[120:].only(["a", "c"]))
    assert not recwarn
    np.testing.assert_allclose(model.transform(X[120:121]), whole[:1], atol=1e-9)
    assert np.corrcoef(whole[:, 0], fewer[:, 0])[0, 1] > 0.85
    model.save(tmp_path / "m")
    opened = load(tmp_path / "m")
    np.testing.assert_allclose(opened.transform(X[120:]), whole, atol=1e-9)
    pd.testing.assert_frame_equal(opened.loadings(), model.loadings())
    assert opened.loadings().index[13] == ("b", "b1")
    assert opened.get_feature_names_out().tolist() == ["factor_1", "factor_2", "factor_3"]


def test_the_shares_add_up_to_each_views_r2():
    X = frames()
    model = Factors({"encoders": [{"use": "pca", "pool": True}]}, n_components=3).fit(X)
    design = np.column_stack([np.ones(len(X)), model.transform(X)])
    for name, total in model.variance_explained().sum(axis=1).items():
        values = X[name].data.to_numpy()
        assert total == pytest.approx(
            1 - np.linalg.lstsq(design, values)[1].sum() / values.var(axis=0).sum() / len(X), abs=1e-3
        )
    # The components are uncorrelated, so standardised slopes are correlations.
    assert model.loadings().loc[("a", "a0"), "factor_1"] == pytest.approx(
        np.corrcoef(X["a"].data["a0"], design[:, 1])[0, 1], abs=0.02
    )


def test_an_imputed_view_is_in_the_users_units_and_beats_the_mean_and_the_neighbours():
    X = frames(200)
    filled, truth = Factors().fit(X[:150]).impute(X[150:].only(["a", "c"])), X["b"].data[150:]
    joined = np.hstack([X[name].data for name in "bac"])
    joined[150:, :12] = np.nan
    guesses = filled["b"].data, X["b"].data[:150].mean(), KNNImputer().fit_transform(joined)[150:, :12]
    ours, *others = (((truth - guess) ** 2).mean(axis=None) for guess in guesses)
    assert ours < min(others)
    pd.testing.assert_frame_equal(filled["a"].data, X["a"].data[150:])


def test_single_gaps_are_filled_and_all_else_is_kept():
    truth = frames()["a"].data
    truth = truth.assign(kind=np.where(truth["a0"] > 50, "high", "low"))
    holed = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.1)
    filled = Factors().fit(holed).impute(holed)
    assert filled.isna().sum().to_dict() == dict.fromkeys(truth, 0) | {"kind": holed["kind"].isna().sum()}
    assert ((filled == holed) | holed.isna()).all(axis=None)
    numbers = truth.columns[:-1]
    errors = [
        ((guess - truth[numbers]) ** 2).sum().sum() for guess in (filled[numbers], holed[numbers].fillna(50))
    ]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("model", [Factors(n_components=2), Clusterer(n_clusters=3)])
def test_sparse_rows_give_what_dense_ones_do(model):
    X = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(0.1, 2, (3, 80))[np.arange(90) % 3])
    apply = "transform" if isinstance(model, Factors) else "memberships"
    dense, thin = (getattr(model.fit(own), apply)(own) for own in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(dense, thin, atol=1e-4)


def subtypes():
    X, y = blobs(120, spread=0.7)
    noise = np.random.default_rng(0).normal(size=(120, 4))
    return Views(signal=pd.DataFrame(X, columns=list("abcd")), noise=noise), y


def test_clusters_come_with_certainty_agreement_and_markers_and_are_saved(tmp_path):
    X, y = subtypes()
    model = Clusterer(n_clusters=3).fit(X)
    with pytest.warns(UserWarning, match="holds training rows"):
        model.save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert adjusted_rand_score(y, model.labels_) > 0.85
    np.testing.assert_allclose(model.memberships(X).max(axis=1), model.certainty_)
    assert model.agreement()["signal"] > 0.9 > 0.2 > model.agreement()["noise"]
    first = model.markers(1).iloc[0]
    values = X["signal"].data[first["column"]]
    inside, outside = values[model.labels_ == 0], values[model.labels_ != 0]
    pooled = np.sqrt((inside.var(ddof=0) * len(inside) + outside.var(ddof=0) * len(outside)) / 118)
    expected = inside.mean(), outside.mean(), (inside.mean() - outside.mean()) / pooled
    assert first[["mean", "elsewhere", "effect"]].tolist() == pytest.approx(expected)


def test_a_row_between_two_clusters_is_less_certain():
    X = np.random.default_rng(0).normal(size=(100, 2)) + [[5, 0], [0, 0]] * 50
    certainty = Clusterer(n_clusters=2).fit(X).memberships([[0, 0], [2.5, 0]]).max(axis=1)
    assert certainty[0] > 0.95 > 0.8 > certainty[1]


def test_clusters_that_follow_a_site_or_a_batch_are_warned_of(recwarn):
    X, y = subtypes()
    Clusterer(n_clusters=3).fit(X, sites=np.random.default_rng(0).integers(3, size=120))
    assert not recwarn
    with pytest.warns(DataWarning, match="follow the site"):
        Clusterer(n_clusters=3).fit(X, sites=y)
    many, kinds = blobs(240, 8, 10, 0.5)
    with pytest.warns(DataWarning, match="follow the site"):
        Clusterer(n_clusters=8).fit(many, sites=kinds % 2)
    with pytest.warns(DataWarning, match="follow the column 'plate_id'"):
        Clusterer(n_clusters=3).fit(X["signal"].data.assign(plate_id=pd.factorize(y)[0]))


def test_the_association_of_two_groupings_is_pearsons_test():
    first, second = (
        pd.Series(own).astype(str) for own in np.random.default_rng(0).integers(3, size=(2, 2000))
    )
    expected = chi2_contingency(pd.crosstab(first, second)).pvalue
    assert associate(first, second).p_value == pytest.approx(expected, abs=1e-3)
    assert associate(first, first).share == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (Clusterer(n_clusters=121), DataError, "needs at least 121 rows"),
        (Clusterer(overrides={"head.n_clusters": 200}), DataError, "needs at least 200 rows"),
        (Clusterer(n_clusters=0), SpecError, "n_clusters"),
        (Factors(n_components=120), DataError, "needs at least 121 rows"),
        (Factors({"encoders": ["pls"]}), SpecError, "'pls' does not do factoring. It needs a target"),
        (Factors("sparse-cca", {"encoders.1.target": 1}), SpecError, "needs a target"),
        (Factors({"encoders": ["standardize"]}, n_components=2), SpecError, "no part of this spec has"),
        (Clusterer("askf", n_clusters=2), SpecError, "needs a target"),
        (Clusterer("factors"), SpecError, "a head is required for clustering"),
        (Factors("fused-graph"), SpecError, "does not do factoring"),
        (Classifier("factors"), SpecError, "a head is required for classification"),
        (Classifier("fused-graph"), SpecError, "does not do classification"),
    ],
)
def test_bad_input_is_refused_before_computing(model, error, words, monkeypatch):
    monkeypatch.setattr("spanfuse.specs.spec.Spec.fit", lambda *_: pytest.fail("It computed"))
    with pytest.raises(error, match=words):
        model.fit(*subtypes())


def test_the_metrics_match_scikit_learn_and_a_count_by_hand():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
    assert matched_accuracy(np.array([0, 0, 0, 1, 1, 1]), np.array([2, 2, 0, 1, 1, 2])) == 4 / 6


def test_clusterers_are_compared_against_known_labels_that_no_fit_sees():
    X, y = blobs(120, spread=3)
    models = {"ours": Clusterer(n_clusters=3), "means": KMeans(3), "ward": AgglomerativeClustering(3)}
    found = run_experiment(
        {"data": {"blobs": (X, y)}, "specs": models, "metrics": ["adjusted_rand", "matched_accuracy"]}
    )
    scores = found.to_frame().set_index(["metric", "model"])["mean"]["adjusted_rand"]
    for name in ("ours", "ward"):
        assert scores[name] == pytest.approx(adjusted_rand_score(y, models[name].fit_predict(X)))
    assert scores["one cluster"] == 0
    assert evaluate(models["ours"], X, y, cv=3).to_frame()["mean"].max() > 0.5
    with pytest.raises(DataError, match="one known label"):
        evaluate("fused-graph", X, X[:, 0])
    with pytest.raises(DataError, match="takes the clusters' numbers for classes"):
        evaluate("fused-graph", X, y, metrics="f1_weighted")


def test_the_command_line_fits_and_applies_them_as_python_does(run):
    X = frames(60)
    X["a"].data.rename_axis("id").to_csv("a.csv")
    X["b"].data.rename_axis("id")[10:].to_csv("b.csv")
    files = "a.csv --id id --view b=b.csv --allow-absent"
    assert "no target" in run(f"fit factors {files} -o f.model").err
    run(f"predict f.model {files} -o factors.csv")
    data = read("a.csv", id="id", views={"b": "b.csv"}, allow_absent=True, task="factoring")
    model = Factors(random_state=0).fit(data)
    assert data.y is None
    np.testing.assert_allclose(pd.read_csv("factors.csv", index_col="id"), model.transform(data), atol=1e-9)
    run(f"impute f.model {files} --only b -o filled.csv")
    np.testing.assert_allclose(pd.read_csv("filled.csv", index_col="id"), model.impute(data)["b"].data)
    assert "is for one that learned a target" in run("formula f.model", 2).err
    run("explain f.model -o f.html")

    run("fit fused-graph iris --set head.n_clusters=3 -o c.model")
    run("predict c.model iris --probabilities -o clusters.csv")
    table = pd.read_csv("clusters.csv")
    assert list(table) == ["prediction", "membership_0", "membership_1", "membership_2"]
    np.testing.assert_array_equal(table["prediction"], Clusterer(n_clusters=3).fit_predict(read("iris").X))
    assert "adjusted_rand" in run("evaluate fused-graph iris").out
    X["a"].data.assign(label=["x", "y"] * 30).to_csv("labelled.csv", index=False)
    assert "'label' is a feature" in run("fit factors labelled.csv -o t.model").err


def test_each_result_has_its_plot_and_the_report_shows_them():
    X, (rows, _) = frames(), subtypes()
    factors, clusters = Factors(n_components=3).fit(X), Clusterer(random_state=0).fit(rows["signal"].data)
    (axes,) = plots.factor_scores(factors, X, factors=(1, 3)).axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), factors.transform(X)[:, [0, 2]])
    assert plots.imputation(factors, X, "b").axes[0].get_title().startswith("b: R² 0.")
    largest = factors.loadings()["factor_1"].abs().idxmax()
    assert plots.loadings(factors).axes[0].get_yticklabels()[0].get_text() == ": ".join(largest)
    assert list(report(factors, X).figures) == ["Variance explained", "Loadings", "The samples"]
    assert list(report(clusters).tables) == [
        "The clusters",
        "Their number",
        "The views' agreement",
        "Markers",
    ]
    with pytest.raises(SpecError, match="has `markers`"):
        plots.markers(factors)


def test_the_clusters_of_small_folds_are_never_pooled():
    X, y = blobs(60, spread=0.5)
    for cv in (10, "loo"):
        with pytest.raises(DataError, match="scored fold by fold"):
            evaluate(Clusterer(n_clusters=3), X, y, cv=cv)


def test_a_filled_cell_has_its_batchs_effect_though_the_factors_were_adjusted_for_it():
    plate = np.arange(160) % 2
    truth = (frames()["a"].data + 20 * plate[:, None]).assign(plate=plate)
    holed = truth.assign(a0=truth["a0"].mask(np.arange(160) < 40))
    model = Factors({"encoders": [{"use": "adjust", "by": "plate"}, "standardize", "group-factors"]}).fit(
        holed
    )
    errors = (model.impute(holed)["a0"] - truth["a0"])[:40]
    assert errors.groupby(plate[:40]).mean().abs().max() < 2


def test_a_spec_with_logarithms_imputes_as_on_logarithms():
    tables = planted_factors(200, 20)[0]
    logs, amounts = (Views(a=tables["a"], b=change(tables["b"])) for change in (np.asarray, np.exp))
    spec, new = (
        {"encoders": [{"use": "log", "views": "b"}, "standardize", "group-factors"]},
        logs[150:].only(["a"]),
    )
    ours, expected = (
        model.impute(new)["b"].data for model in (Factors(spec).fit(amounts[:150]), Factors().fit(logs[:150]))
    )
    assert np.abs(np.log(ours) - expected).median(axis=None) < 0.05


def test_rows_without_a_label_are_clustered_and_explored_too(run):
    X, y = blobs(60, spread=0.5)
    pd.DataFrame(X).add_prefix("x").assign(dx=pd.Series(y).map("kind {}".format)[10:]).to_csv(
        "some.csv", index=False
    )
    assert "the number of clusters is 3" in run("fit fused-graph some.csv --target dx -o c.model").err
    assert (len(load("c.model").labels_), load("c.model").n_features_in_) == (60, 4)
    assert "60 rows" in run("explore some.csv --target dx -o qc.html").err


def test_a_last_measurement_that_was_read_as_the_target_is_warned_of(tmp_path):
    frames()["a"].data.to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(DataWarning, match="The last column, 'a11', was read as a target"):
        Factors().fit(read(tmp_path / "a.csv"))
