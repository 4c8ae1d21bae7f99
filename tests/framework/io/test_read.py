"""`read` does in Python what the flags do, and `tune` and `report` what their commands do."""

import inspect
import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import TABLE, blobs
from spanfuse import Classifier, Similarity, Views, evaluate, load, read, report, tune
from spanfuse.api import DataError, DataWarning, Head, Scorer, Section, register
from spanfuse.io.plan import ReadingPlan

IDS = [f"s{at}" for at in range(45)]
SHEET = TABLE.assign(kind=np.array(["low", "mid", "high"])[blobs(45, spread=1)[1]], sample=IDS)


def test_every_data_flag_is_an_argument():
    assert {field.name for field in fields(ReadingPlan)} | {"like"} == set(inspect.signature(read).parameters)


def test_files_are_joined_and_what_was_assumed_is_returned_and_not_printed(run, capsys):
    SHEET[["sample", "a", "kind"]].to_csv("clinical.csv", sep=";", index=False)
    SHEET[["sample", "b", "c"]][::-1].to_csv("mrna.tsv", sep="\t", index=False)
    data = read(Path("clinical.csv"), id="sample", target="kind", views={"mrna": Path("mrna.tsv")})
    assert (data.X.keys(), data.X.shape, list(data.ids)) == (["X", "mrna"], (45, 3), IDS)
    np.testing.assert_allclose(data.X["mrna"].data, SHEET[["b", "c"]])
    assert "clinical.csv: semicolons separate the columns (`separator`)" in data.notes
    assert capsys.readouterr() == ("", "")
    alone = read("clinical.csv", id=1, relabel={"low": None, "mid": "high2"})
    assert (alone.X.index.tolist(), set(alone.y)) == (
        SHEET["sample"][SHEET["kind"] != "low"].tolist(),
        {"high", "high2"},
    )
    assert "semicolons" in alone._repr_html_()


def test_doubts_are_warnings_and_errors_name_arguments(run):
    SHEET.to_csv("t.csv", index=False)
    with pytest.warns(DataWarning, match="Give it to `id` or `drop`"):
        read("t.csv", target="kind")
    with pytest.raises(DataError, match="Name another with `target`"):
        read("t.csv")
    with pytest.raises(DataError, match="file's path"):
        read(SHEET)


def test_a_lone_matrix_is_the_x(run):
    np.savez("k.npz", K=np.eye(45) + 1, y=np.arange(45) % 2)
    assert isinstance(read(similarity={"k": "k.npz:K"}, target="k.npz:y").X, Similarity)


def test_new_rows_are_read_like_a_models_training_rows(run):
    SHEET.to_csv("t.csv", index=False)
    SHEET[["d", "sample", "b", "a", "c"]].assign(more="x")[:5].to_csv("new.csv", index=False)
    data = read("t.csv", id="sample", target="kind")
    run("fit svc t.csv --id sample --target kind -o m")
    for model in (load("m"), Classifier("svc").fit(data.X, data.y)):
        new = read("new.csv", id="sample", like=model)
        assert (model.predict(new.X).tolist(), new.y, list(new.ids)) == (list(data.y[:5]), None, IDS[:5])


def test_tune_finds_what_the_command_finds(run):
    SHEET.drop(columns="sample").assign(a=np.random.default_rng(0).normal(size=45) * 50).to_csv(
        "t.csv", index=False
    )
    expected = json.loads(run("tune svc t.csv --trials 6 --cv 2 --seed 4 --metric log_loss --json").out)
    data = read("t.csv")
    best = tune("svc", data.X, data.y, trials=6, cv=2, random_state=4, metric="log_loss")
    assert best.to_frame()["score"].tolist() == [trial["score"] for trial in expected["trials"]]
    assert (best.best_params, best.held_out["mean"][0]) == (
        expected["best_params"],
        expected["held_out"]["tuned"]["mean"],
    )
    best.save("mine.yaml")
    assert Path("mine.yaml").read_text() == Path("svc-tuned.yaml").read_text()
    assert Classifier(best.spec).fit(data.X, data.y).report_["spec"] == best.spec
    assert best.plot().axes[0].lines[1].get_ydata()[-1] == best.to_frame()["score"].min()


@dataclass(frozen=True)
class Constant(Scorer):
    means: np.ndarray

    def scores(self, x, backend):
        return backend.asarray(np.tile(self.means, (len(x), 1)))

    def report(self):
        return {"means": self.means.tolist()}

    def sections(self):
        def draw(canvas, reports):
            canvas.panels(1)[0].plot(reports[""]["means"])

        return [Section("<Means>", "Of the targets.", draw, [["column", "mean"], ["<first>", 1]])]


class Mean(Head):
    """The targets' mean."""

    name = "mean"

    def fit(self, x, y, ctx):
        return Constant(y.values.mean(axis=0))


@pytest.mark.slow
def test_the_report_begins_with_held_out_scores_and_shows_a_plugins_section(install_plugin, tmp_path):
    install_plugin("none", "from toy_plugin import spanfuse_components")
    register(Mean)
    X, y = SHEET.set_index("sample")[list("abcd")], SHEET["kind"].to_numpy()
    model = Classifier({"head": "mean"}).fit(X, y)
    page = report(model, X, y, evaluation=evaluate("svc", X, y), row="s7")
    assert next(iter(page.figures)) == "Held-out scores"
    assert page.figures["<Means>"].axes[0].lines[0].get_ydata().tolist() == model.report_["means"]
    assert all(
        text in page.html for text in ("<h2>&lt;Means&gt;</h2>", "<td>&lt;first&gt;</td>", "The row s7")
    )
    assert "<h1>" not in page._repr_html_()
    page.save(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8") == page.html


def test_columns_keep_their_names_through_the_encoders():
    X, y = blobs(60)
    views = Views(mrna=pd.DataFrame(X[:, :2], columns=["ESR1", "TP53"]), plain=X[:, 2:])

    def names(*encoders, given=views):
        model = Classifier({"encoders": list(encoders), "head": "ridge"}, random_state=0).fit(given, y)
        found = model.get_feature_names_out().tolist()
        assert len(found) == model.transform(given).shape[1]
        return found

    for encoder in ("standardize", "quantiles", "snv", "unit-rows"):
        assert names(encoder) == ["mrna:ESR1", "mrna:TP53", "plain_0", "plain_1"]
    for encoder in ("feature-priority", "screen"):
        assert {"mrna:ESR1", "mrna:TP53"} <= set(names("standardize", encoder))
    assert not any("ESR1" in name for name in names("pca"))
    assert names("standardize", given=views["mrna"].data.assign(sex=["f", "m"] * 30))[1:] == [
        "TP53",
        "sex = f",
        "sex = m",
    ]
