"""Every public function and command once: on a usual study, and on ten times its rows or its columns."""

import contextlib
import io
import json
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

import spanfuse
from common import print_table, start
from spanfuse import Classifier, Regressor, Survival, plots, robustness
from spanfuse.cli import main as run_command
from waiting import generated

SIZES = {"usual": (150, 300), "10 x rows": (1500, 300), "10 x columns": (150, 3000)}
LEVELS, TIMES = [0.1, 0.3], [5, 10]


def functions(X, y, quantity, survival, folder):
    """Yield names and calls. Each model is fitted by the call before the first that uses it."""
    askf, sparse, bls, ahse, wbsnn = (
        Classifier(spec, random_state=0) for spec in ("askf", "sparse", "bls", "ahse", "wbsnn")
    )
    regressor, cox, (new, truth, *_) = Regressor(), Survival(), generated(len(y), X.shape[1] // 3, seed=1)
    for model in (askf, sparse, bls, ahse, wbsnn):
        yield f"fit, {model.spec}", partial(model.fit, X, y)
    yield "partial_fit", partial(bls.partial_fit, X, y)
    for name in ("predict_proba", "predict_set", "transform", "embed", "explain", "fused_kernel"):
        yield name, partial(getattr(askf, name), new)
    yield "duals", askf.duals
    yield "learned_spectrum", askf.learned_spectrum
    yield "coefficients", sparse.coefficients
    yield "importance", partial(askf.importance, new, truth)
    yield "importance by view", partial(askf.importance, new, truth, by="view")
    yield "importance, sparse", partial(sparse.importance, new, truth)
    yield "predict without a view", partial(askf.predict, new.only(new.keys()[1:]))
    yield "save", partial(askf.save, folder / "model")
    yield "load", partial(spanfuse.load, folder / "model")
    yield "Regressor.fit", partial(regressor.fit, X, quantity)
    yield "predict_interval", partial(regressor.predict_interval, new)
    yield "Survival.fit", partial(cox.fit, X, survival)
    yield "predict_survival_function", partial(cox.predict_survival_function, new, TIMES)
    yield "predict_time", partial(cox.predict_time, new)
    yield "predict_incidence", partial(cox.predict_incidence, new, TIMES)
    yield "evaluate, survival", partial(spanfuse.evaluate, "askf", X, survival)
    yield "certify", partial(robustness.certify, bls, new)
    for name in ("input_noise", "masked_features", "weight_noise", "fgsm"):
        yield name, partial(getattr(robustness, name), askf, new, truth, LEVELS)
    yield "pgd, 3 steps", partial(robustness.pgd, askf, new, truth, LEVELS[0], steps=3)
    yield "plots.spectrum", partial(plots.spectrum, askf)
    yield "plots.confusion", partial(plots.confusion, askf, new, truth)
    yield "plots.terms", partial(plots.terms, askf, new)
    yield "plots.robustness", partial(plots.robustness, askf, new, truth)
    for name in ("priorities", "rounds", "burnt_columns"):
        yield f"plots.{name}", partial(getattr(plots, name), ahse)
    for name in ("anchors", "training_curve"):
        yield f"plots.{name}", partial(getattr(plots, name), wbsnn)


def commands(X, y, folder):
    """Each stands for the function that it calls too. They run in this process, without its start-up."""
    ids = pd.Index([f"s{at}" for at in range(len(y))], name="id")
    pd.DataFrame({"label": y}, ids).to_csv(folder / "labels.csv")
    files = {name: str(folder / f"{name}.csv") for name in X.keys()}  # noqa: SIM118
    for name, file in files.items():
        X[name].data.set_axis(ids).to_csv(file, float_format="%.5g")
    views = [f"--view={name}={file}" for name, file in files.items()]
    data, model = [folder / "labels.csv", *views, "--id=id", "--target=label"], folder / "fitted"
    study = {"data": str(data[0]), "views": files, "id": "id", "target": "label"}
    (folder / "run.yaml").write_text(json.dumps({"data": {"study": study}, "specs": {"svc": "svc"}}))
    for arguments in (
        ["inspect", *data],
        ["fit", "askf", *data, "-o", model],
        ["predict", model, data[0], *views, "-o", folder / "predicted.csv"],
        ["evaluate", "askf", *data],
        ["tune", "askf", *data, "--trials=5", "-o", folder / "tuned.yaml"],
        ["features", *data],
        ["explain", model, data[0], *views, "-o", folder / "report.html"],
        ["run", folder / "run.yaml"],
    ):
        yield f"spanfuse {arguments[0]}", partial(quietly, list(map(str, arguments)))


def quietly(arguments):
    said = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            run_command(arguments)
        except SystemExit as end:
            if end.code:
                said.seek(0)
                raise RuntimeError(said.read()) from None


def measured(n_rows, width, with_memory=False):
    """Return each call's seconds or, since tracing slows it, its peak of traced megabytes."""
    X, y, quantity, survival = generated(n_rows, width)
    found = {}
    with tempfile.TemporaryDirectory() as name:
        for title, call in (*functions(X, y, quantity, survival, Path(name)), *commands(X, y, Path(name))):
            if with_memory:
                tracemalloc.start()
            started = time.perf_counter()
            call()
            found[title] = (
                tracemalloc.get_traced_memory()[1] / 1e6 if with_memory else time.perf_counter() - started
            )
            tracemalloc.stop()
            print(n_rows, width, title, f"{found[title]:.2f}", file=sys.stderr)
    return found


def main():
    start(__doc__, needs_data=False)
    warnings.simplefilter("ignore")
    # So that no time includes importing or compiling.
    measured(60, 400)
    for title, with_memory in (("Seconds", False), ("Peak megabytes of arrays and objects", True)):
        found = [measured(*size, with_memory) for size in SIZES.values()]
        print_table(title, ["call", *SIZES], [[name, *(one[name] for one in found)] for name in found[0]])


if __name__ == "__main__":
    main()
