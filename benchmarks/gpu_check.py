"""Fit every shipped spec on the CPU and on a GPU, on generated data, and compare results and time."""

import argparse
import sys
import time

import numpy as np
from sklearn.datasets import make_classification

from common import machine, print_table, uncalibrated, verdict
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.build import load_backend

N_NEW, LEAST_AGREEMENT = 1000, 0.97
SMALL = 500
# As many columns as a small square image has, so that the specs for images take them.
WIDTH = 256
# Here the distances are most of the work.
WIDE = {"askf": (2000, 20_000)}
LARGE = {"askf": 5000, "voaskf": 2000, "svc": 5000, "askf-large": 20_000, "bls": 60_000, "ahse": 60_000}
GAINS = {"askf": 10, "ahse": 10}


def generated(n_rows, width):
    X, y = make_classification(
        n_rows + N_NEW,
        width,
        n_informative=40,
        n_classes=10,
        n_clusters_per_class=1,
        class_sep=3,
        random_state=0,
    )
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def compared(spec, n_rows, width, device):
    """The table's row, and whether the two models agree."""
    X, y, new, truth = generated(n_rows, width)
    seconds, predictions = [], []
    for backend in ("numpy", device):
        model = uncalibrated(spec, random_state=0).set_params(backend=backend)
        started = time.perf_counter()
        # A fit ends by copying its model to the host, so the device has finished when it returns.
        model.fit(X, y)
        seconds.append(time.perf_counter() - started)
        predictions.append(model.predict(new))
    same = np.mean(predictions[0] == predictions[1])
    shares = [*(np.mean(one == truth) for one in predictions), same]
    times, percents = [f"{one:.1f}" for one in seconds], [f"{100 * one:.1f}" for one in shares]
    # A small fit's time is mostly loading and compiling, which the first backend pays for both.
    gain = f"{seconds[0] / seconds[1]:.1f}" if n_rows > SMALL else ""
    if gain and spec in GAINS:
        gain += f" ({GAINS[spec]}: {verdict(seconds[0] >= GAINS[spec] * seconds[1])})"
    return [f"`{spec}`", f"{n_rows:,} x {width:,}", *times, gain, *percents], same >= LEAST_AGREEMENT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=installed().names(SPEC))
    parser.add_argument("--backend", default="cuda", help="the one to compare with numpy")
    parser.add_argument("--small", action="store_true", help="leave out the large fits")
    given = parser.parse_args()
    device = load_backend(given.backend)
    if reason := device.absence():
        sys.exit(f"The backend {device.name!r} cannot run here: {reason}.")
    print(machine(), end="\n\n")
    # The small fits come first, and bear the cost of loading libraries and starting the device.
    fits = [(spec, SMALL, WIDTH) for spec in given.specs]
    large = [(spec, LARGE[spec], WIDTH) for spec in given.specs if spec in LARGE]
    large += [(spec, *WIDE[spec]) for spec in given.specs if spec in WIDE]
    fits += [] if given.small else large
    rows, faults = [], []
    for spec, n_rows, width in fits:
        try:
            row, agrees = compared(spec, n_rows, width, given.backend)
        except Exception as error:  # a GPU is often borrowed, so one run should show every fault
            faults.append(f"{spec} on {n_rows:,} rows: {type(error).__name__}: {error}")
            continue
        print(*row, file=sys.stderr)
        rows.append(row)
        if not agrees:
            faults.append(f"{spec} on {n_rows:,} rows: only {row[-1]}% of the predictions are the same")
    header = [
        "spec",
        "data",
        "CPU seconds",
        "GPU seconds",
        "times faster",
        "CPU test %",
        "GPU test %",
        "same %",
    ]
    print_table(device.hardware(), header, rows)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
