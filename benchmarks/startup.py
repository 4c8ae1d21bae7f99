"""How long `--help` takes, and what a first fit pays for compiling. Each run is a new process."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import median_seconds, print_table, start, verdict

HELP_LIMIT = 0.3


def run(*arguments, **environment):
    command = [sys.executable, "-m", "spanfuse", *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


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
        (later,) = median_seconds(fit, repeats=3)
        spared = verdict(compiled and cached() == compiled)
    return [
        [f"fit {spec} iris, first run", f"{first:.2f}", ""],
        [f"fit {spec} iris, later runs", f"{later:.2f}", f"compiles nothing: {spared}"],
    ]


def main():
    start(__doc__, needs_data=False)
    (seconds,) = median_seconds(partial(run, "--help"))
    rows = [["--help", f"{seconds:.2f}", f"{HELP_LIMIT}: {verdict(seconds <= HELP_LIMIT)}"]]
    for spec in ("askf", "voaskf", "auto"):
        rows += first_and_later(spec)
    print_table("Start-up", ["spanfuse", "seconds", "limit"], rows)


if __name__ == "__main__":
    main()
