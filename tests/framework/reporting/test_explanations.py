"""explain's terms for each family, the plots, and the page."""

import os
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from samples import blobs, briefly, wave
from spanfuse import Classifier, Regressor, Views, plots
from spanfuse.errors import NothingToPlotError

X, Y = blobs(120, n_columns=6, spread=5)
HOSTILE = ["<script>alert(1)</script>", "$x^$ & <b>", '"><img src=x onerror=alert(2)> 猫']
SMALL = {"hold_out_from": 0, "hold_out": 0.3, "calibrate": False}


@pytest.mark.sweep
@pytest.mark.parametrize("cls", [Classifier, Regressor])
@pytest.mark.parametrize("fusion", [{"head.circuit": None}, {"head.compare": False}], ids=["mean", "circuit"])
def test_ahse_is_explained_by_branch_and_round_with_the_fusions_remainder(cls, fusion):
    rows, y = (X, Y) if cls is Classifier else wave()
    stops = {f"head.members.{name}.head.stop": None for name in ("seed", "path")}
    model = cls("ahse", SMALL | fusion | stops, random_state=0).fit(rows, y)
    explained = model.explain(rows)
    n_rounds = len(model.report_["members"]["seed"]["widths"])
    assert n_rounds > 1
    names = [*(f"seed, round {at + 1}" for at in range(n_rounds)), "path, member 1", "path, member 2"]
    assert list(explained.terms) == names + ["fusion"] * ("head.compare" in fusion)
    raw = model.decision_function(rows) if cls is Classifier else model.predict(rows)[:, None]
    np.testing.assert_allclose(explained.scores, raw)
    # The bias is what the terms leave over, so only its being one constant shows that they are right.
    assert np.ptp(explained.bias, axis=0).max() < 1e-5 * np.abs(raw).max()


def test_a_fusion_shows_its_members_terms_and_anchors():
    explained = Classifier("trio", briefly("trio", 2), random_state=0).fit(X, Y).explain(X)
    assert {"ahse, seed, round 1", "wbsnn, subset 0, depth 0"} <= explained.terms.keys()
    assert explained.anchors.keys() == {name for name in explained.terms if name.startswith("wbsnn")}
    assert np.ptp(explained.bias, axis=0).max() < 1e-5


def test_the_spectrum_before_is_the_kernels_own_and_after_sums_to_the_views_weights():
    spec = {
        "encoders": [{"use": "kernel-spectrum", "kernels": "linear", "normalize": "none"}],
        "head": "minimax-svm",
    }
    model = Classifier(spec).fit(Views(a=X[:, :2], b=X[:, 2:]), Y)
    found = model.report_["spectrum"]
    np.testing.assert_allclose(found["b"]["before"], np.linalg.svdvals(X[:, 2:]) ** 2 / np.sum(X**2))
    assert sum(found["b"]["after"]) == pytest.approx(model.report_["view_weights"]["b"])
    np.testing.assert_allclose(plots.spectrum(model).axes[1].lines[0].get_ydata(), found["b"]["before"])


def test_the_plots_show_the_models_own_figures():
    frame = pd.DataFrame(X).add_prefix("x").assign(telling=Y)
    model = Classifier("ahse", SMALL, random_state=0).fit(frame, Y)
    assert plots.priorities(model).axes[0].get_yticklabels()[0].get_text() == "telling"
    assert [bar.get_height() for bar in plots.rounds(model).axes[0].patches] == model.report_["members"][
        "seed"
    ]["widths"]
    wood = model.report_["members"]["path"]["woods"][0]
    assert (
        f"{wood['burnt']} of {wood['length']}"
        in plots.burnt_columns(model).axes[0].get_yticklabels()[0].get_text()
    )
    truth = np.roll(Y, 1)
    expected = confusion_matrix(truth, model.predict(frame), normalize="true")
    np.testing.assert_allclose(plots.confusion(model, frame, truth).axes[0].images[0].get_array(), expected)
    second, best = np.sort(model.decision_function(frame)[7])[-2:]
    assert sum(bar.get_width() for bar in plots.terms(model, frame, 7).axes[0].patches) == pytest.approx(
        best - second, abs=1e-5
    )
    figure = plots.robustness(model, frame, Y)
    assert [axes.lines[0].get_ydata()[0] for axes in figure.axes] == [model.score(frame, Y)] * 3
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(NothingToPlotError, match="anchors"):
        plots.anchors(model)


def write_page(run, spec, options="", folds=0):
    frame = pd.DataFrame(X, columns=[*HOSTILE, *"abc"]).assign(
        id=[f"<i>{at}" for at in range(120)], y=np.array(HOSTILE)[Y]
    )
    frame.to_csv("t.csv", index=False)
    run(f"fit {spec} t.csv --id id --set calibrate=false {options} -o m")
    run(f"explain m t.csv --row <i>5 --cv {folds} -o page.html")
    return Path("page.html")


EVERY_FAMILY = "--set hold_out_from=0 --set head.members.wbsnn.head.solver.epochs=20"


@pytest.mark.slow
def test_the_page_has_every_plot_fetches_nothing_and_keeps_text_as_text(run):
    tags, texts, page = [], [], write_page(run, "trio", EVERY_FAMILY).read_text(encoding="utf-8")
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page)
    assert tags.count("svg") == 10
    assert not {"script", "img", "b", "i", "link"} & set(tags)
    assert set(HOSTILE) <= set(texts)
    assert not re.search(r"""(href|src)="(?!#|data:)|https?:""", page)
    assert "importance" not in page.partition("<details>")[0]


def test_the_page_needs_no_data_and_does_regression(run):
    run("fit askf diabetes -o m")
    run("explain m -o bare.html"), run("explain m diabetes --cv 2 -o full.html")
    assert [Path(name).read_text(encoding="utf-8").count("<svg") for name in ("bare.html", "full.html")] == [
        1,
        6,
    ]
    assert "from 1 to 442" in run("explain m diabetes --row 0 -o p.html", 2).err


def test_without_matplotlib_the_error_says_what_to_install(run, monkeypatch):
    run("fit svc table.csv -o m")
    for name in [
        name
        for name in sys.modules
        if name.startswith(("spanfuse.plots", "spanfuse.reporting", "spanfuse.core.figure"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("spanfuse.plots")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "spanfuse[plots]" in run("explain m -o p.html", 2).err


WRAPPED_NUMBERS = r"""() => {
    const wrapped = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, range = document.createRange();
        if (node.parentElement.closest("svg, pre")) continue;
        for (const found of node.data.matchAll(/(?<!\w)-?\d[\d.,]*(e-?\d+)?/g)) {
            range.setStart(node, found.index), range.setEnd(node, found.index + found[0].length);
            const lines = new Set([...range.getClientRects()].filter(one => one.width).map(one => one.top));
            if (lines.size > 1) wrapped.push(found[0]);
        }
    }
    return wrapped;
}"""


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium on the PATH"
)
def test_the_page_in_a_browser(run):
    from playwright.sync_api import sync_playwright

    address, events = write_page(run, "trio", EVERY_FAMILY, folds=2).resolve().as_uri(), []
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 420, "height": 800})
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda found: events.append(found))
        page.on(
            "request", lambda request: request.url.startswith((address, "data:")) or events.append(request)
        )
        page.goto(address)
        assert not events
        assert set(HOSTILE) <= set(page.locator("svg text").all_text_contents())
        assert set(HOSTILE) <= set(page.locator("td").all_inner_texts())
        assert page.evaluate(WRAPPED_NUMBERS) == []
        assert [plot.bounding_box()["height"] > 50 for plot in page.locator("svg").all()] == [True] * 13
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        page.click("summary")
        assert page.locator("pre").is_visible()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 672, "height": 800})  # A4, less the margins
        assert page.evaluate("document.documentElement.scrollWidth") <= 672
        assert page.evaluate(WRAPPED_NUMBERS) == []
