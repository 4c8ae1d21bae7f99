"""Columns of raw text as views."""

import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Views, load
from spanfuse.api import DataError, DenseTable, Encoder, Map, SpecError, register
from spanfuse.runtime.registry import installed

SEEN = []
SPEC = {"encoders": ["commas", "standardize"], "head": "svm"}
NOTES = ["NA", "", "007", "plain", 'a "quoted" word', "1.50", "é", "two\nlines"] + [
    f"{at}, and, more" for at in range(8)
]
FRAME = pd.DataFrame({"size": np.arange(16) % 3, "kind": ["few"] * 8 + ["many"] * 8, "note": NOTES})


@dataclass(frozen=True)
class Counted(Map):
    def transform(self, x, backend):
        SEEN.extend(text for _, view in x.items() for text in view.items)
        counts = {
            name: np.array([[text.count(",")] for text in view.items], float) for name, view in x.items()
        }
        return Views({name: DenseTable(backend.asarray(own)) for name, own in counts.items()})


class Commas(Encoder):
    name = "commas"
    accepts = frozenset({"sequence"})
    needs_view = True

    def fit(self, x, y, ctx):
        return Counted(), Counted().transform(x, ctx.backend)


@pytest.fixture(autouse=True)
def files(run, tmp_path):
    register(Commas)
    FRAME.to_csv("notes.csv", index=False)
    (tmp_path / "my.yaml").write_text(json.dumps(SPEC))
    yield
    installed.cache_clear()


def test_a_model_remembers_its_text_column_and_gets_the_cells_as_typed(run):
    assert (
        "1 column, 1 text view; classification of 'kind'" in run("fit my.yaml notes.csv --text note -o m").err
    )
    FRAME[["note", "size"]].to_csv("new.csv", index=False)
    SEEN.clear()
    predicted = pd.read_csv(io.StringIO(run("predict m new.csv").out))["prediction"].tolist()
    assert SEEN == NOTES
    assert predicted == FRAME["kind"].tolist()
    assert load("m").predict(Views(X=FRAME[["size"]], note=FRAME["note"])).tolist() == predicted


@pytest.mark.slow
def test_the_other_commands_take_it(run, tmp_path):
    (result,) = json.loads(run("evaluate my.yaml notes.csv --text note --cv 2 --json -o r.json").out)
    assert result["mean"] == 1
    assert (
        "view note: 16 distinct texts of 0 to 15 characters, with 1 empty"
        in run("inspect notes.csv --text note").out
    )
    run("fit my.yaml notes.csv --text note --drop size -o m")
    run("explain m notes.csv -o page.html")
    assert "commas" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("views", ["null", "note"])
def test_by_view_leaves_an_encoder_out_with_its_view(run, views):
    out, err = run(
        f"evaluate my.yaml notes.csv --text note --cv 2 --by-view --set encoders.0.views={views} --json"
    )
    (result,) = json.loads(out)
    assert "warning: my.yaml" not in err
    assert result["by_view"]["note"]["alone"]["mean"] == 1 > result["by_view"]["note"]["without"]["mean"]


def test_an_unquoted_comma_in_a_lone_column_is_refused(run, tmp_path):
    run("fit my.yaml notes.csv --text note --drop size -o m")
    (tmp_path / "new.csv").write_text("note\nIt broke, sadly\nLove it\n")
    assert "line 2 has 2 cell(s)" in run("predict m new.csv", 2).err


def test_an_empty_cell_is_pointed_out(run):
    assert (
        "'note' is empty in 1 row, the first being notes.csv, row 2"
        in run("inspect notes.csv --text note").out
    )


def test_the_case_of_the_header_does_not_matter(run):
    FRAME.rename(columns=str.upper).to_csv("loud.csv", index=False)
    run("fit my.yaml loud.csv --text note --set encoders.commas.views=note -o m")
    assert run("predict m notes.csv").out == run("predict m loud.csv").out


def test_a_renamed_column_is_asked_for(run):
    run("fit my.yaml notes.csv --text note -o m")
    FRAME.rename(columns={"note": "remark"}).to_csv("new.csv", index=False)
    assert "give --view note=COL" in run("predict m new.csv", 2).err
    assert run("predict m new.csv --view note=remark").out == run("predict m notes.csv").out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("my.yaml notes.csv --target kind", "or with --text NAME"),
        ("my.yaml notes.csv --text nose", "Did you mean 'note'"),
        ("my.yaml notes.csv --text note --target note", "is the target"),
        ("my.yaml notes.csv --text note --view note=size", "another view has that name"),
        ("svc notes.csv --text note", "'note', which is a sequence. Put an encoder before it"),
        ("my.yaml notes.csv --text note --set encoders=[commas,commas]", "Give each its `views`"),
    ],
)
def test_mistakes_are_named(run, command, cause):
    assert cause in run(f"fit {command} -o m", 2).err


@pytest.mark.parametrize("given", [list, tuple, np.array, pd.Series])
def test_texts_alone_need_no_views(given):
    assert Classifier(SPEC).fit(given(NOTES), FRAME["kind"]).predict(given(["a, b, c"])) == ["many"]


def test_one_string_is_not_taken_for_a_file():
    with pytest.raises(DataError, match="Pass a list"):
        Classifier(SPEC).fit(NOTES, FRAME["kind"]).predict("a, b, c")


def test_a_frame_is_not_silently_read_as_categories():
    with pytest.raises(SpecError, match=r"Views\(note=frame\['note'\]\)"):
        Classifier(SPEC, {"encoders.commas.views": "note"}).fit(FRAME[["note"]], FRAME["kind"])
