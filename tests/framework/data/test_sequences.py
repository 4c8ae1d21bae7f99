"""Series, strings and graphs as views: in models, in files, and under a kernel of one's own."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Regressor, Sequences, Views, evaluate, load, run_experiment
from spanfuse.api import DataError, DataWarning, PairDistance, PairKernel, PluginError, SpecError, register
from spanfuse.core import pairs
from spanfuse.runtime.registry import installed

RNG, Y = np.random.default_rng(0), np.arange(60) % 2
ITEMS = {
    "series": [np.sin(np.linspace(0, 6 + 4 * c, RNG.integers(15, 30))) + RNG.normal() / 3 for c in Y],
    "string": ["".join(RNG.choice(list("ACT"), 12)) + ["GGAGG", "GTGCG"][c] for c in Y],
    "graph": [(nx.cycle_graph, nx.star_graph)[c](5 + at // 2) for at, c in enumerate(Y)],
}
NOISE, CALLS = RNG.normal(size=(60, 3)), Counter()


def struck(items, step):
    return Sequences([item if at % step else None for at, item in enumerate(items)])


@pytest.mark.parametrize("form", ITEMS)
@pytest.mark.parametrize(
    "spec", ["askf", *(pytest.param(one, marks=pytest.mark.slow) for one in ("auto", "svc", "askf-large"))]
)
def test_a_default_learns_them_beside_a_table_and_its_file_predicts_alike(spec, form, tmp_path):
    x = Views(noise=NOISE, own=Sequences(ITEMS[form]))
    model = Classifier(spec, random_state=0).fit(x[:44], Y[:44])
    assert x.forms["own"] == form
    assert model.score(x[44:], Y[44:]) > 0.85
    model.save(tmp_path / "m")
    plain = Views(noise=NOISE[44:], own=ITEMS[form][44:])
    np.testing.assert_allclose(load(tmp_path / "m").predict_proba(plain), model.predict_proba(x[44:]))


@pytest.mark.filterwarnings("ignore:Some training rows lack")
@pytest.mark.parametrize("spec", ["askf", "askf-large"])
def test_rows_may_lack_them(spec):
    x = Views(a=struck(ITEMS["series"], 3), b=Sequences(ITEMS["string"]), noise=NOISE)
    assert Classifier(spec, random_state=0).fit(x[:44], Y[:44]).score(x[44:], Y[44:]) > 0.85


def test_new_rows_without_the_view_get_the_model_that_never_had_it():
    x = Views(a=Sequences(ITEMS["series"]), b=Sequences(ITEMS["string"]))
    model, alone = Classifier().fit(x[:44], Y[:44]), Classifier().fit(x.only(["b"])[:44], Y[:44])
    with pytest.warns(UserWarning, match="lack views"):
        found = model.predict_proba(x.only(["b"])[44:])
    np.testing.assert_allclose(found, alone.predict_proba(x.only(["b"])[44:]))


def test_series_of_one_length_stay_series_and_padding_is_left_out():
    block = RNG.normal(size=(30, 9, 2))
    padded = np.concatenate([block, np.full((30, 4, 2), np.nan)], axis=1)
    assert Sequences(block[:, :, 0]).form == Sequences(pd.DataFrame(block[:, :, 0])).form == "series"
    model = Regressor().fit(Sequences(block), block.mean(axis=(1, 2)))
    np.testing.assert_allclose(model.predict(padded), model.predict(Sequences(list(block))))
    with pytest.raises(DataError, match=r"1 channel.*were 2 at fit"):
        model.predict(block[:, :, 0])
    with pytest.warns(DataWarning, match="2 steps and 9 channels"):
        Sequences(block.transpose(0, 2, 1))


def test_the_channels_of_frames_are_matched_by_name():
    frames = [pd.DataFrame({"wave": one, "flat": 0.0}) for one in ITEMS["series"]]
    turned = [one[["flat", "wave"]] for one in frames]
    model = Classifier().fit(Sequences(frames[:30] + turned[30:]), Y)
    np.testing.assert_allclose(
        model.predict_proba(turned), Classifier().fit(Sequences(frames), Y).predict_proba(frames)
    )
    with pytest.raises(DataError, match="other channels than at fit"):
        model.predict([one.rename(columns={"flat": "level"}) for one in frames])


def test_a_model_keeps_its_own_copy_of_the_items():
    series = [one.copy() for one in ITEMS["series"]]
    model = Classifier().fit(Sequences(series), Y)
    expected = model.predict_proba(ITEMS["series"])
    series[0][:] = 9
    np.testing.assert_array_equal(model.predict_proba(ITEMS["series"]), expected)


def test_they_join_and_are_checked_by_their_labels():
    words, table = Sequences(pd.Series(["x", "y"], ["c", "a"])), pd.DataFrame({"v": [1.0, 2, 3]}, list("abc"))
    assert Views.join(table=table, words=words)["words"].items.tolist() == ["y", None, "x"]
    with pytest.raises(DataError, match="differing indexes"):
        Views(table=table.loc[["a", "c"]], words=words)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("ACGT", "an item for each row"),
        (["ACGT", [1.0, 2]], "item 0 is a string and item 1 is a series"),
        ([[1.0, np.inf]], "row 0 holds infinity"),
        ([np.array([[1, np.nan], [1, 2]])], "only some channels"),
        ([pd.DataFrame({"at": pd.date_range("2020", periods=2), "v": 1})], "column 'at'"),
        ([[1.0], {"a"}], "Row 1 holds"),
    ],
)
def test_bad_items_are_named(items, message):
    with pytest.raises(DataError, match=message):
        Sequences(items)


@pytest.mark.parametrize("items", [[nx.path_graph(5), nx.star_graph(4)], ["a/1.png", "b/2.png"]])
def test_a_plain_list_is_no_table_and_gets_no_kernel_unasked(items):
    assert Views(own=items).forms == {"own": "sequence"}
    with pytest.raises(SpecError, match="`Sequences`"):
        Classifier().fit(items * 5, [0, 1] * 5)


def test_an_experiment_tells_graphs_of_equal_sizes_apart(tmp_path):
    def notes(label):
        graphs = [graph.copy() for graph in ITEMS["graph"][:20]]
        graphs[0].nodes[0]["label"] = label
        plan = {"data": {"g": (Sequences(graphs), Y[:20])}, "specs": ["svc"], "cv": 2}
        return " ".join(run_experiment(plan, results=tmp_path).notes)

    assert ["1 of 1 models" in notes(label) for label in "CCN"] == [True, False, True]


class Letters(PairKernel):
    name = "letters"
    power: float = 1

    def compare(self, first, second):
        CALLS[frozenset((first, second)), self.power] += 1
        return sum(a == b for a, b in zip(first, second, strict=True)) ** self.power


class Hamming(PairDistance):
    name = "hamming"
    offset: float = 0

    def compare(self, first, second):
        CALLS[frozenset((first, second)), self.offset] += 1
        return sum(a != b for a, b in zip(first, second, strict=True)) + self.offset


@pytest.fixture
def own_kernel():
    for cls in (Letters, Hamming):
        register(cls)
    CALLS.clear()
    yield lambda kernel, spec="askf": Classifier(
        spec, {"encoders.1.kernels" if spec == "askf" else "head.kernel": kernel}
    )
    installed.cache_clear()


@pytest.mark.parametrize(("name", "n_pairs"), [("letters", 60 * 61 // 2), ("hamming", 60 * 59 // 2)])
def test_each_pair_is_compared_once_in_a_fit_and_in_an_evaluation(own_kernel, name, n_pairs):
    own_kernel(name).fit(ITEMS["string"], Y)
    assert (len(CALLS), CALLS.total()) == (n_pairs, n_pairs)
    CALLS.clear()
    models = {"askf": own_kernel(name), "svc": own_kernel(name, "svc")}
    found = evaluate(models, Sequences(ITEMS["string"]), Y, repeats=2, metrics=["accuracy", "log_loss"])
    assert (len(CALLS), CALLS.total()) == (n_pairs, n_pairs)
    assert found.to_frame()["mean"][0] > 0.9


def test_sharing_pairs_changes_no_prediction_and_keeps_settings_apart(own_kernel, monkeypatch):
    models = {power: own_kernel({"use": "letters", "power": power}) for power in (1, 3)}
    shared = evaluate(models, ITEMS["string"], Y, cv=3, metrics="log_loss").predictions
    monkeypatch.setattr(pairs, "_MOST_ITEMS", 0)
    pd.testing.assert_frame_equal(
        evaluate(models, ITEMS["string"], Y, cv=3, metrics="log_loss").predictions, shared
    )


def test_any_blocks_in_any_order_are_right_and_cost_each_pair_once():
    items, counts = [float(at) for at in range(30)], Counter()

    def compare(firsts, seconds):
        counts.update({frozenset((a, b)) for a in firsts for b in seconds})
        return np.add.outer(firsts, seconds)

    with pairs.sharing_pairs():
        for _ in range(40):
            firsts, seconds = ([items[at] for at in RNG.integers(30, size=RNG.integers(1, 12))] for _ in "ab")
            assert (
                pairs.compare_once("sum", firsts, seconds, compare) == np.add.outer(firsts, seconds)
            ).all()
    assert max(counts.values()) == 1


@pytest.mark.parametrize("offset", [-100, 1e400, [1, 2]])
def test_a_distance_that_is_negative_or_infinite_is_refused(own_kernel, offset, monkeypatch):
    monkeypatch.setattr(Hamming, "compare", lambda *_: offset)
    with pytest.raises(PluginError, match="'hamming' must give each pair one finite distance"):
        own_kernel("hamming").fit(ITEMS["string"], Y)
