"""Grids too large to fit are refused at once, and names stay text in every table."""

import csv
import io

import pytest
from markdown_it import MarkdownIt

from spanfuse import Classifier, run_experiment
from spanfuse.api import SpecError, expand_grid
from spanfuse.cli.parsing import runs_of
from spanfuse.core.text import as_csv

HUNDRED = list(range(2, 102))
HUGE = dict.fromkeys(["head.C", "head.p", "head.solver.max_rounds", "head.solver.max_iter"], HUNDRED)
TOO_LARGE = {
    "sweep": lambda: run_experiment({"data": ["iris"], "specs": ["askf"], "sweep": HUGE}),
    "vary": lambda: runs_of("askf", None, [f"{path}={','.join(map(str, HUNDRED))}" for path in HUGE]),
}


@pytest.mark.parametrize("way", TOO_LARGE)
def test_a_huge_grid_is_refused_with_its_size(way):
    with pytest.raises(SpecError, match="100,000,000 models, and the limit is 10,000"):
        TOO_LARGE[way]()


def test_specs_and_ablations_count_too():
    plan = {
        "data": ["iris"],
        "specs": ["askf", "svc"],
        "sweep": {"head.C": list(range(1, 3001))},
        "ablations": {"plain": {"calibrate": False}},
    }
    with pytest.raises(SpecError, match="12,000 models"):
        run_experiment(plan)


def test_settings_that_a_model_lacks_do_not_count():
    axes = dict.fromkeys("abcd", HUNDRED)
    assert len(list(expand_grid(axes, lambda path, _: HUNDRED if path in "ab" else None))) == 10_000


NAMES = ["[12] svc", "*ours*", "a|b\\", "~~x~~ $y$ <b>", "two\nlines"]


@pytest.fixture(scope="module")
def found():
    return run_experiment({"data": {"a\n\nb": "iris"}, "specs": dict.fromkeys(NAMES, "svc"), "cv": 2})


def test_markdown_shows_the_names_as_they_are(found):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(found.to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    texts = {cell[0].content for cell in cells if len(cell) == 1}
    assert {name.replace("\n", r"\n") for name in [*NAMES, "a\n\nb"]} <= texts
    assert not any(token.type == "paragraph_open" for token in tokens)


def test_no_row_of_latex_is_split_or_read_as_an_option(found):
    rows = [line for line in found.to_latex().splitlines() if "&" in line]
    assert all(row.endswith(r" \\") and row[0] not in "[*" for row in rows)
    assert rows[1].startswith("{[}12{]} svc &")


def test_csv_keeps_a_row_with_any_line_break_whole():
    rows = [["a\rb", "c"], ["d\r\ne", "f\n"]]
    assert list(csv.reader(io.StringIO(as_csv(rows), newline=""))) == rows


def test_a_huge_grid_of_select_is_refused_before_any_member_is_fitted():
    spec = {"head": {"use": "select", "members": {"svm": "svc", "big": {"extends": "askf", "grid": HUGE}}}}
    with pytest.raises(SpecError, match="100,000,000 models"):
        Classifier(spec).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
