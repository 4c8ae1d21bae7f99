"""Fits from files, and partial_fit, against one ridge regression of scikit-learn's on the same features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from samples import blobs, peak_of, swept, wave
from spanfuse import Classifier, Regressor, Views, load
from spanfuse.api import DataError, TooLargeError
from spanfuse.data import streams

X, CODES = blobs(900, n_classes=4, spread=3)
Y = np.array(["m", "z", "a", "q"])[CODES]
FRAME = pd.DataFrame(X, columns=list("abcd"))
SMALL = {"encoders.enhance.width": 60, "encoders.sparse-map.width": 5, "head.sample": 200}


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(streams, "chunk_rows", lambda _: 250)


def assert_is_one_solve(model, rows, y, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    targets = np.equal.outer(y, model.classes_) * 1.0 if isinstance(model, Classifier) else y
    features = model.transform(rows)
    wanted = Ridge(model.report_["ridge"] * weight.sum()).fit(features, targets, weight).predict(features)
    found = model.decision_function(rows) if isinstance(model, Classifier) else model.predict(rows)
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def mapped(path, values):
    np.save(path, values)
    return np.load(path, mmap_mode="r")


def folder_of(path, frame, cuts=(100, 640)):
    path.mkdir()
    for at, rows in enumerate(np.split(np.arange(len(frame)), cuts)):
        frame.iloc[rows].to_parquet(path / f"part-{at}.parquet", row_group_size=300)
    (path / "_SUCCESS").touch()
    return path


@pytest.mark.sweep
@pytest.mark.parametrize("cuts", [[], [30, 31, 50, 120], [400, 410], [300, 600]])
@pytest.mark.parametrize("ridge", ["auto", 0.01])
def test_partial_fit_is_one_solve_however_the_rows_are_cut(cuts, ridge, backend):
    weight = np.random.default_rng(0).integers(4, size=900) * 1.0
    model = Classifier("bls", SMALL | {"head.ridge": ridge, "hold_out_from": 300}, backend=backend)
    for rows in np.split(np.arange(900), cuts):
        model.partial_fit(X[rows], Y[rows], sample_weight=weight[rows])
    assert_is_one_solve(model, X, Y, weight)
    assert ridge in ("auto", model.report_["ridge"])


def test_partial_fit_goes_on_from_a_saved_fit_with_new_classes(tmp_path):
    old = np.isin(Y, ["m", "z"])
    model = Classifier("bls", SMALL | {"hold_out_from": 0}, random_state=0).fit(FRAME[old], Y[old])
    before = model.transform(FRAME)
    model.save(tmp_path / "m")
    model = (
        load(tmp_path / "m")
        .partial_fit(FRAME[Y == "a"], Y[Y == "a"])
        .partial_fit(FRAME[Y == "q"], Y[Y == "q"])
    )
    assert model.classes_.tolist() == ["a", "m", "q", "z"]
    np.testing.assert_array_equal(model.transform(FRAME), before)
    assert_is_one_solve(model, FRAME, Y)


def test_a_first_batch_of_one_class_needs_the_classes():
    with pytest.raises(DataError, match="only one class"):
        Classifier("bls").partial_fit(X[Y == "m"], Y[Y == "m"])
    model = Classifier("bls", SMALL).partial_fit(X[Y == "m"], Y[Y == "m"], classes=["m", "z", "a", "q"])
    assert set(model.predict(X)) == {"m"}
    assert_is_one_solve(model.partial_fit(X[Y != "m"], Y[Y != "m"]), X, Y)


def test_partial_fit_regresses_on_several_targets_and_views():
    rows, heights = wave(300)
    views, y = Views(u=rows[:, :1], v=rows[:, 1:]), np.c_[heights, rows[:, 0] ** 2]
    model = (
        Regressor("bls", SMALL | {"head.ridge": 1e-3})
        .fit(views[:100], y[:100])
        .partial_fit(views[100:], y[100:])
    )
    assert_is_one_solve(model, views, y)
    with pytest.raises(DataError, match="1 column"):
        model.partial_fit(views, heights)


def test_partial_fit_is_offered_only_where_it_works():
    assert hasattr(Classifier("bls"), "partial_fit")
    assert hasattr(Regressor({"codebook": "dense", "head": "ridge"}), "partial_fit")
    for spec, overrides in [
        ("askf", {}),
        ("ahse", {}),
        ("bls", {"codebook": "dense"}),
        ("bls", {"head.resumable": False}),
        ("no such spec", {}),
    ]:
        assert not hasattr(Classifier(spec, overrides), "partial_fit")


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [(X[:, :3], Y, "3 features"), (X, CODES, "text"), (X + np.inf, Y, "infinity"), (X, Y[:5], "900 rows")],
)
def test_a_refused_batch_leaves_the_model_as_it_was(rows, y, message):
    model = Classifier("bls", SMALL).fit(X, Y)
    before = model.decision_function(X)
    with pytest.raises(DataError, match=message):
        model.partial_fit(rows, y)
    np.testing.assert_array_equal(model.decision_function(X), before)


def test_a_memory_map_and_a_parquet_folder_give_one_model_and_it_is_one_solve(tmp_path):
    order = np.argsort(Y, kind="stable")[100:]
    rows, y = X[order], Y[order]
    folder = folder_of(tmp_path / "rows", FRAME.iloc[order].assign(kind=y))
    first, second = (
        Classifier("bls", SMALL, class_weight="balanced", random_state=0).fit(*data)
        for data in ((mapped(tmp_path / "x.npy", rows), y), (folder, "kind"))
    )
    assert first.report_["n_rows"] == 800
    assert_is_one_solve(first, rows, y, compute_sample_weight("balanced", y))
    np.testing.assert_allclose(second.predict_proba(folder), first.predict_proba(rows), atol=1e-7)


def test_a_class_that_the_sample_misses_is_learned(tmp_path):
    y = np.where(np.arange(900) == 899, "rare", "usual")
    model = Classifier("bls", SMALL | {"head.sample": 20}, class_weight="balanced", random_state=0)
    model.fit(mapped(tmp_path / "x.npy", X), y)
    assert model.predict(X[-1:]).tolist() == ["rare"]


def test_a_folder_may_have_text_and_gaps_and_be_added_to(tmp_path):
    frame = FRAME.mask(FRAME > 12).assign(
        site=np.array(list("xyz"))[np.arange(900) % 3], u=X[:, 0], v=X[:, 1] ** 2
    )
    model = Regressor("bls", SMALL).fit(folder_of(tmp_path / "old", frame[:700]), ["u", "v"])
    model.partial_fit(folder_of(tmp_path / "new", frame[700:].iloc[:, ::-1]), ["u", "v"])
    assert_is_one_solve(model, frame.drop(columns=["u", "v"]), frame[["u", "v"]].to_numpy())


@pytest.mark.parametrize("spec", ["bls", "svc"])
def test_what_cannot_or_need_not_stream_is_read_whole(spec, tmp_path):
    folder = folder_of(tmp_path / "rows", FRAME.assign(kind=Y)[:150], [70])
    ours, whole = (
        Classifier(spec, random_state=0).fit(*data) for data in ((folder, "kind"), (FRAME[:150], Y[:150]))
    )
    np.testing.assert_allclose(ours.predict_proba(FRAME), whole.predict_proba(FRAME), atol=1e-9)


def test_bad_streams_are_named(tmp_path):
    folder, model = (
        folder_of(tmp_path / "rows", FRAME.assign(kind=Y)),
        Classifier("bls", SMALL, random_state=0),
    )
    with pytest.raises(DataError, match="Did you mean 'kind'"):
        model.fit(folder, "knd")
    with pytest.raises(DataError, match="neither a Parquet file"):
        model.fit(tmp_path / "gone", "kind")
    with pytest.raises(DataError, match="900 rows, but y"):
        model.fit(mapped(tmp_path / "x.npy", X), Y[:10])
    with pytest.raises(DataError, match=r"row 750 as row 0.*infinity at row 10"):
        Classifier("svc").fit(X[:50], Y[:50]).predict(np.where(np.arange(900)[:, None] == 760, np.inf, X))
    huge = np.memmap(tmp_path / "huge", np.uint8, "w+", shape=(300, 10**8))
    with pytest.raises(TooLargeError, match="`bls` stream"):
        Classifier("svc").fit(huge, Y[:300])
    FRAME[list("abc")].to_parquet(folder / "part-9.parquet")
    with pytest.raises(DataError, match=r"part-9\.parquet lacks the columns 'd'"):
        model.fit(folder, "kind")


@pytest.mark.slow
def test_memory_does_not_follow_the_rows(tmp_path):
    peaks = []
    for n_rows in (3000, 3000, 30_000):
        rows, y = (mapped(tmp_path / f"{at}.npy", one) for at, one in enumerate(blobs(n_rows, n_columns=100)))
        model = Classifier("bls", SMALL)
        peaks.append(peak_of(lambda: model.fit(rows, y)))  # noqa: B023
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.slow
@pytest.mark.parametrize("spec", swept(["askf", "ahse", "svc"]))
def test_prediction_never_converts_all_rows_at_once(spec):
    rows, y = blobs(20_000, n_columns=400)
    small = rows.astype(np.int8)
    model = Classifier(spec, {"calibrate": False}).fit(small[:40], y[:40])
    assert peak_of(lambda: model.predict(small)) < rows.nbytes / 4


def test_the_command_line_streams_a_folder(run, tmp_path):
    frame = FRAME.assign(kind=Y, name=[f"{at:04}" for at in range(900)], note=CODES)
    folder_of(tmp_path / "rows", frame)
    settings = " ".join(f"--set {path}={value}" for path, value in SMALL.items())
    assert "Streaming 900 rows, 4 columns" in run(f"fit bls rows --id name --drop note {settings} -o m").err
    assert_is_one_solve(load("m"), FRAME, Y)
    frame.to_csv("all.csv", index=False)
    assert run("predict m rows").out == run("predict m all.csv").out
    assert "900 rows" in run("evaluate svc rows --target kind --id name --cv 2").err
    frame[["kind"]].to_csv("kinds.csv", index=False)
    assert "900 rows" in run("fit svc rows --target kinds.csv --drop kind,name -o other").err
    assert "over the input" in run("fit bls rows -o rows/_SUCCESS", 2).err


def test_numbered_files_are_read_in_their_numbers_order_and_empty_ones_skipped(tmp_path):
    folder = folder_of(tmp_path / "rows", FRAME, range(70, 900, 70))
    pd.DataFrame().to_parquet(folder / "empty.parquet")
    model = Classifier("bls", SMALL).fit(folder, Y)
    assert_is_one_solve(model, FRAME, Y)
    np.testing.assert_array_equal(model.predict(folder), model.predict(FRAME))


@pytest.mark.sweep
@pytest.mark.parametrize("keys", [["site"], ["kind"], ["year", "site"]])
def test_folders_named_by_a_value_give_a_column(keys, tmp_path, run):
    frame = FRAME.assign(
        site=np.where(X[:, 0] > 0, "New York", "Oslo"), year=2020 + np.arange(900) % 2, kind=Y
    )
    frame.to_parquet(tmp_path / "rows", partition_cols=keys)
    model = Classifier("bls", SMALL).fit(tmp_path / "rows", "kind")
    assert set(model.feature_names_in_) == {*"abcd", "site", "year"}
    assert_is_one_solve(model, frame[model.feature_names_in_], Y)
    assert model.score(tmp_path / "rows", "kind") == model.score(frame[model.feature_names_in_], Y)
    assert "classification of 'kind'" in run("fit bls rows --target kind --set head.sample=200 -o m").err
    assert load("m").classes_.tolist() == model.classes_.tolist()


@pytest.mark.parametrize(
    ("first", "message"),
    [
        (FRAME.assign(y=CODES.astype(str)), "'y' is text in only one"),
        (FRAME[["a"]].assign(y=CODES), "lacks.*'b'"),
    ],
)
def test_a_first_file_that_differs_is_refused(first, message, tmp_path):
    folder = folder_of(tmp_path / "rows", FRAME.assign(y=CODES))
    first.to_parquet(folder / "a.parquet")
    with pytest.raises(DataError, match=message):
        Classifier("bls", SMALL).fit(folder, "y")


def test_partial_fit_follows_the_heads_settings_and_refuses_the_encoders():
    model = Classifier("bls", SMALL).fit(X[:500], Y[:500])
    assert model.set_params(head__ridge=7).partial_fit(X[500:], Y[500:]).report_["ridge"] == 7
    assert_is_one_solve(model, X, Y)
    with pytest.raises(DataError, match="keeps the encoders"):
        model.set_params(encoders__enhance__width=61).partial_fit(X, Y)


def test_the_command_line_keeps_a_folders_index_and_sees_all_its_classes(run, tmp_path):
    frame = FRAME.assign(row_id=range(900), kind=np.sort(Y)).rename(index="s{}".format).rename_axis("name")
    folder_of(tmp_path / "rows", frame)
    said = run("fit bls rows --set head.sample=200 --class-weight z=2 -o m").err
    assert "warning" in said.partition("row_id")[0]
    frame.to_parquet("all.parquet")
    assert run("predict m rows").out == run("predict m all.parquet").out
    assert run("predict m rows").out.startswith("name,prediction\ns0,")
