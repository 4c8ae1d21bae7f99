"""`bls` from a memory map and a Parquet folder, on more data than it may hold in memory. Needs Linux."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from common import in_own_process, print_table, start, verdict
from spanfuse import Classifier

N_COLUMNS, N_NODES, PART_ROWS, CAP_GB = 300, 2000, 50_000, 2


def part(seed):
    """Ten classes of three clusters each."""
    centres = np.random.default_rng(0).normal(0, 0.2, (30, N_COLUMNS))
    rng = np.random.default_rng([1, seed])
    cluster = rng.integers(30, size=PART_ROWS)
    return rng.normal(centres[cluster]), cluster % 10


def write(folder, n_rows):
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (n_rows, N_COLUMNS))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.int64, (n_rows,))
    (folder / "rows").mkdir()
    for first in range(0, n_rows, PART_ROWS):
        rows = slice(first, first + PART_ROWS)
        X[rows], y[rows] = part(first)
        pd.DataFrame(X[rows]).add_prefix("x").assign(y=y[rows]).to_parquet(
            folder / f"rows/{first:09}.parquet"
        )


def fit(folder, source):
    """Accuracy on fresh rows, and the seconds of the fit. An allocation past the cap fails."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_GB * 10**9, resource.RLIM_INFINITY))
    is_mapped = source == "memory map"
    data = (
        [np.load(folder / f"{name}.npy", mmap_mode="r") for name in "Xy"]
        if is_mapped
        else [folder / "rows", "y"]
    )
    started = time.perf_counter()
    model = Classifier("bls", {"encoders.enhance.width": N_NODES}, random_state=0).fit(*data)
    seconds, (new, truth) = time.perf_counter() - started, part(1)
    return 100 * model.score(new if is_mapped else pd.DataFrame(new).add_prefix("x"), truth), seconds


def main():
    start(__doc__, needs_data=False)
    rows = []
    for n_rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            in_own_process(write, Path(folder), n_rows)
            for source in ("memory map", "Parquet folder"):
                (accuracy, seconds), peak = in_own_process(fit, Path(folder), source)
                size, memory = (
                    n_rows * N_COLUMNS * 8 / 1e9,
                    f"{peak:.2f} ({CAP_GB}: {verdict(peak <= CAP_GB)})",
                )
                rows.append(
                    [f"{n_rows:,}", f"{size:.1f}", source, f"{accuracy:.1f}", f"{seconds:.0f}", memory]
                )
    print_table("Streaming", ["rows", "GB of data", "from", "test %", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    main()
