"""What the benchmarks share: the data folder, the paper's data, timing, and tables."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_info

from spanfuse import Classifier, Similarity, Views


def start(description, needs_data=True):
    """Print the machine's facts, and return the data folder."""
    return _parse_arguments(description, needs_data, ()).data


def start_parts(description, parts):
    """Print the machine's facts, and return the data folder and the parts to run."""
    given = _parse_arguments(description, True, parts)
    return given.data, given.part or parts


def _parse_arguments(description, needs_data, parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, nargs=None if needs_data else "?", help="see benchmarks/README.md")
    if parts:
        parser.add_argument("--part", action="append", choices=parts, help="run only this; may be repeated")
    given = parser.parse_args()
    if needs_data and not given.data.is_dir():
        parser.error(f"there is no folder {given.data}")
    print(machine(), end="\n\n")
    return given


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    blas = {
        f"{one['internal_api']} {one['version']} on {one['num_threads']} threads"
        for one in threadpool_info()
        if one["user_api"] == "blas"
    }
    return ", ".join(
        [
            named[1] if named else platform.processor(),
            f"{os.cpu_count()} cores",
            f"{psutil.virtual_memory().total / 1e9:.0f} GB",
            f"{platform.system()} {platform.machine()}",
            f"Python {platform.python_version()}",
            *(f"{name} {version(name)}" for name in ("spanfuse", "numpy", "scikit-learn", "torch")),
            *sorted(blas),
        ]
    )


def standardised(X):
    """Over all rows, as the paper does."""
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def blob_kernels(n_rows, n_classes=10, seed=0):
    """Training kernels, test kernels, training labels and test labels, as in the paper's Tables 1 to 3."""
    X, y = make_blobs(n_rows, 2, centers=n_classes, random_state=0)
    train, test, *labels = train_test_split(standardised(X), y, test_size=0.3, random_state=seed)
    gammas = np.array([0.01, 0.1, 1, 10, 100]) / (2 * train.var())
    return *([rbf_kernel(rows, train, gamma) for gamma in gammas] for rows in (train, test)), *labels


def as_views(kernels):
    return Views({f"k{at}": Similarity(kernel) for at, kernel in enumerate(kernels)})


def uncalibrated(spec, random_state=None, **head):
    overrides = {"calibrate": False} | {f"head.{name}": value for name, value in head.items()}
    return Classifier(spec, overrides, random_state=random_state)


def median_seconds(*jobs, repeats=5):
    """Each job's median time. They take turns after a warm-up, so that a busy moment hits them alike."""
    times = []
    for _ in range(repeats + 1):
        times.append([])
        for job in jobs:
            started = time.perf_counter()
            job()
            times[-1].append(time.perf_counter() - started)
    return np.median(times[1:], axis=0)


def in_own_process(job, *arguments):
    """The job's result, and the peak memory of its process in GB. Needs Linux."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(_with_peak, job, *arguments).result()


def _with_peak(job, *arguments):
    result = job(*arguments)
    # Not getrusage's, which starts from the parent's.
    return result, peak_bytes(Path("/proc/self/status").read_text()) / 1e9


def peak_bytes(status):
    """From the text of a process's status file."""
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def run_python(*arguments, **environment):
    """In a new process, which keeps its bytecode as an installed package does. Gives the output."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, check=True, capture_output=True, text=True
    )
    return done.stdout


def print_table(title, header, rows):
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)


def verdict(met):
    return "met" if met else "MISSED"
