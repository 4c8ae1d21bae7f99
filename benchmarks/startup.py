"""How long `--help` takes, and what a first fit pays for compiling. Each run is a new process."""

import tempfile
import time
from functools import partial
from pathlib import Path

from common import median_seconds, print_table, run_python, start, verdict

HELP_LIMIT, FIT_LIMIT = 0.3, 1.4
IMPORTS = "import pandas, sklearn.svm"


def run(*arguments, **environment):
    run_python("-m", "spanfuse", *arguments, **environment)


def first_and_later(spec):
    """Rows for a fit with an empty cache, and for the fits after it."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder) / "cache"
        fit = partial(run, "fit", spec, "iris", "-o", f"{folder}/model", NUMBA_CACHE_DIR=str(cache))

        def cached():
            return {file: file.stat().st_mtime_ns for file in cache.rglob("*.nb?")}

        started = time.perf_counter()
        fit()
        first, compiled = time.perf_counter() - started, cached()
        later, peer = median_seconds(fit, partial(run_python, "-c", IMPORTS))
        # An empty cache would prove nothing, except for `askf`, which needs no loop on so small a table.
        spared = verdict((compiled or spec == "askf") and cached() == compiled)
    quick = f"; {FIT_LIMIT}: {verdict(later <= FIT_LIMIT * peer)}" if spec == "askf" else ""
    return [
        [f"fit {spec} iris, first run", f"{first:.2f}", "", ""],
        [
            f"fit {spec} iris, later runs",
            f"{later:.2f}",
            f"{later / peer:.2f}",
            f"compiles nothing: {spared}{quick}",
        ],
    ]


def main():
    start(__doc__, needs_data=False)
    (seconds,) = median_seconds(partial(run, "--help"))
    rows = [["--help", f"{seconds:.2f}", "", f"{HELP_LIMIT}: {verdict(seconds <= HELP_LIMIT)}"]]
    for spec in ("askf", "voaskf", "auto"):
        rows += first_and_later(spec)
    print_table("Start-up", ["spanfuse", "seconds", f"over `{IMPORTS}`", "limit"], rows)


if __name__ == "__main__":
    main()
