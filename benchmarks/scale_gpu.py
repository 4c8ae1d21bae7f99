"""Each algorithm on the CPU and on the GPU, in one run. Needs a GPU."""

import sys
from functools import partial

from common import median_seconds, print_table, start, verdict
from images import load_images
from spanfuse import Classifier
from spanfuse.specs.build import load_backend

AIM = 10
# The spec, the MNIST rows that it trains on, and whether the aim is set for it.
FITS = [
    ("askf", 5000, True),
    ("voaskf", 5000, True),
    ("svc", 5000, False),
    ("askf-large", 60_000, False),
    ("ahse", 60_000, True),
    ("wbsnn", 10_000, False),
]


def compared(folder, spec, n_rows, has_aim, device):
    X, new, y, truth = load_images(folder, "MNIST", n_rows)
    models = [
        Classifier(spec, {"calibrate": False}, backend=one, random_state=0) for one in ("numpy", device)
    ]
    # A fit ends by copying its model to the host, so the device has finished when it returns.
    cpu, gpu = median_seconds(*(partial(model.fit, X, y) for model in models), repeats=1)
    gain = f"{cpu / gpu:.1f}" + (f" ({AIM}: {verdict(cpu / gpu >= AIM)})" if has_aim else "")
    accuracies = [f"{100 * model.score(new, truth):.2f}" for model in models]
    return [spec, f"{n_rows:,}", f"{cpu:.1f}", f"{gpu:.1f}", gain, *accuracies]


def main():
    folder, cuda = start(__doc__), load_backend("cuda")
    if reason := cuda.absence():
        sys.exit(f"This benchmark needs a GPU, and {reason}.")
    header = ["spec", "rows", "CPU seconds", "GPU seconds", "times faster", "CPU test %", "GPU test %"]
    print_table(cuda.hardware(), header, [compared(folder, *fit, "cuda") for fit in FITS])


if __name__ == "__main__":
    main()
