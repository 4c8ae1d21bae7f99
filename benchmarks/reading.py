"""Reading a CSV file: beside pandas, and with ten times the rows. Needs Linux."""

import io
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from common import median_seconds, peak_bytes, print_table, run_python, start, verdict
from spanfuse.io.pipeline import read_dataset
from spanfuse.io.plan import ReadingPlan

TIME_LIMIT, SIZE_LIMIT = 1.6, 3
SHAPES = {"tall": (50_000, 20), "wide": (100, 10_000)}


def write(path, n_rows, n_columns):
    rng = np.random.default_rng(0)
    values = np.where(
        rng.random((n_rows, n_columns)) < 0.01, np.nan, rng.normal(size=(n_rows, n_columns)).round(4)
    )
    frame = (
        pd.DataFrame(values)
        .add_prefix("x")
        .assign(site=rng.choice(list("abc"), n_rows), y=rng.integers(3, size=n_rows))
    )
    frame.to_csv(path, index=False)


def as_evaluate_reads(path):
    with redirect_stderr(io.StringIO()):
        return read_dataset(ReadingPlan(path))


def measured(read, path, tiny):
    """The seconds, and the MB by which the process's peak rose."""
    read(tiny)
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    read(path)
    seconds, rise = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds, rise * 1024 / 1e6


def peak_of(code):
    shown = run_python(
        "-c", f"import atexit; atexit.register(lambda: print(open('/proc/self/status').read())); {code}"
    )
    return peak_bytes(shown)


def inspecting():
    """The whole command, beside a script that only reads the file."""
    with tempfile.TemporaryDirectory() as folder:
        path, tiny = Path(folder, "table.csv"), Path(folder, "tiny.csv")
        write(path, 500_000, 19)
        write(tiny, 50, 3)
        ours = "import sys, spanfuse.cli; sys.argv[1:] = 'inspect', {!r}; spanfuse.cli.main()"
        scripts = ours, "import pandas, sklearn.svm; pandas.read_csv({!r})"
        seconds = median_seconds(*(partial(run_python, "-c", one.format(str(path))) for one in scripts))
        rises = [peak_of(one.format(str(path))) - peak_of(one.format(str(tiny))) for one in scripts]
        ratio, sizes = seconds[0] / seconds[1], np.array(rises) / path.stat().st_size
    limits = f"{TIME_LIMIT}: {verdict(ratio <= TIME_LIMIT)}; {SIZE_LIMIT}: {verdict(sizes[0] <= SIZE_LIMIT)}"
    header = ["seconds", "pandas", "ratio", "memory in file sizes", "pandas", "limits"]
    row = [*(f"{one:.2f}" for one in (*seconds, ratio, *sizes)), limits]
    print_table("spanfuse inspect, 500,000 x 21", header, [row])


def main():
    start(__doc__, needs_data=False)
    rows = []
    # A process for each job, so that each has its own peak.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        path, tiny = str(Path(folder, "table.csv")), str(Path(folder, "tiny.csv"))
        write(tiny, 50, 3)
        for title, (n_rows, n_columns) in SHAPES.items():
            costs = []
            for factor in (1, 10):
                pool.submit(write, path, factor * n_rows, n_columns).result()
                costs.append(
                    np.median(
                        [pool.submit(measured, as_evaluate_reads, path, tiny).result() for _ in range(7)],
                        axis=0,
                    )
                )
            peer = pool.submit(measured, pd.read_csv, path, tiny).result()[0]
            growth = [f"{ratio:.1f} (12: {verdict(ratio <= 12)})" for ratio in costs[1] / costs[0]]
            rows.append(
                [
                    f"{title}, {10 * n_rows:,} x {n_columns:,}",
                    f"{costs[1][0]:.1f}",
                    f"{costs[1][1]:.0f}",
                    *growth,
                    f"{costs[1][0] / peer:.1f}",
                ]
            )
    print_table(
        "Reading",
        ["table", "seconds", "MB", "time over a tenth's", "memory over a tenth's", "time over pandas'"],
        rows,
    )
    # Last, since it raises this process's peak, from which the others' would start.
    inspecting()


if __name__ == "__main__":
    main()
