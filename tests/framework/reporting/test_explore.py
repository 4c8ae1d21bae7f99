from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from samples import planted_factors
from spanfuse import Dissimilarity, Views, explore
from spanfuse.api import DataError

IDS = [f"s{at}" for at in range(120)]


def study():
    tables, factors = planted_factors(120, 80, np.ones((4, 3)))
    rng = np.random.default_rng(1)
    sheet = {
        "age": 60 + 10 * factors[:, 0],
        "batch": rng.integers(2, size=120),
        "sex": rng.choice(["f", "m"], 120),
    }
    return {name: pd.DataFrame(own, IDS) for name, own in tables.items()}, pd.DataFrame(sheet, IDS), rng


def test_a_clean_study_has_no_findings():
    tables, sheet, rng = study()
    page = explore(Views(tables, clinical=sheet), rng.integers(2, size=120), sites=np.arange(120) % 3)
    assert page.findings == []
    assert page.tables["Factors and the sample sheet"][0]["column"].unique().tolist() == ["age"]


def test_a_planted_batch_outlier_duplicate_and_swap_are_found():
    tables, sheet, rng = study()
    tables["a"] += 2 * np.outer(sheet["batch"], rng.normal(size=80))
    tables["a"].iloc[7] += 5 * rng.normal(size=80)
    tables["b"].iloc[[20, 40]] = tables["b"].iloc[[40, 20]].to_numpy()
    for own in (tables["b"], tables["c"], tables["a"]):
        own.iloc[61] = own.iloc[60] + 0.05 * rng.normal(size=80)
    page = explore(Views(tables), sheet=sheet)
    assert "follows 'batch'" in page.findings[0]
    assert "of the view 'a'" in page.findings[0]
    assert page.tables["Outlying samples"][0][["sample", "view"]].to_numpy().tolist() == [["s7", "a"]]
    assert {*page.tables["Near duplicates"][0][["sample", "other"]].itertuples(False)} == {("s60", "s61")}
    swapped = page.tables["Samples whose views disagree"][0][["sample", "view", "swapped with"]]
    assert sorted(swapped.to_numpy().tolist()) == [["s20", "b", "s40"], ["s40", "b", "s20"]]


def test_confounding_and_what_whole_sites_lack_are_named():
    tables, sheet, rng = study()
    sites = np.repeat(["north", "south", "<east>"], 40)
    sheet.loc[sites != "north", "age"] = tables["b"].loc[sites == "south"] = np.nan
    y = pd.Series(rng.random(120) < np.where(sites == "north", 0.9, 0.2), IDS, name="relapse")
    page = explore(Views(tables, clinical=sheet), y, sites=sites)
    assert "The outcome 'relapse' is confounded with 'site'" in page.findings[0]
    assert "All 80 rows whose 'site' is '<east>', 'south' lack 'age' of the view 'clinical'." in page.findings
    assert ["b", "south", 40, 40, ""] in page.tables["Gaps"][0].to_numpy().tolist()
    assert "<east>" not in page.html


def test_matrices_and_a_follow_up_will_do():
    tables, _, rng = study()
    distances = cdist(tables["b"], tables["b"])
    order = np.r_[:20, 40, 21:40, 20, 41:120]
    X = Views(a=tables["a"].to_numpy(), b=Dissimilarity(distances[np.ix_(order, order)]))
    page = explore(X, pd.DataFrame({"time": rng.exponential(size=120), "event": rng.random(120) < 0.6}))
    assert sorted(page.tables["Samples whose views disagree"][0]["sample"]) == [21, 41]


def test_bad_input_is_refused():
    tables, sheet, _ = study()
    for arguments, words in [
        ({"sheet": "nothing"}, "none of the tables"),
        ({"sheet": list("abc")}, "no assay is left"),
        ({"sheet": sheet[::-1]}, "differing indexes"),
        ({"sheet": sheet[:5]}, "sheet"),
    ]:
        with pytest.raises(DataError, match=words):
            explore(Views(tables), **arguments)


def test_the_command_takes_no_target_unless_told(run):
    tables, sheet, rng = study()
    (tables["a"] + 2 * np.outer(sheet["batch"], rng.normal(size=80))).add_prefix("g").rename_axis(
        "id"
    ).to_csv("a.csv")
    sheet.rename_axis("id").to_csv("sheet.csv")
    shown = run("explore sheet.csv --id id --view a=a.csv -o qc.html")
    assert "no target" in shown.err
    assert "follows 'batch'" in shown.out
    run("explore sheet.csv --id id --view a=a.csv --target sex -o qc.html")
    assert "Confounding" in Path("qc.html").read_text("utf-8")


def test_copies_are_found_however_many_unless_the_columns_are_coarse():
    table = study()[0]["a"].to_numpy()
    assert len(explore(np.vstack([table[:70], table[:50]])).tables["Near duplicates"][0]) == 50
    assert "Near duplicates" not in explore(1.0 * (table[:, :5] > 0)).tables


def test_checks_that_cannot_run_say_so_and_an_outcome_may_have_gaps():
    page = explore(study()[0]["a"][:12], [np.nan, *range(11)])
    assert page.findings == ["No outliers, duplicates or swaps were looked for in 'X'."]
