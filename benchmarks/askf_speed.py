"""Fit times as ratios against a peer in the same run. Kernels are given, and nothing is calibrated."""

import numpy as np
from sklearn.svm import SVC

from common import as_views, blob_kernels, median_seconds, print_table, start, uncalibrated, verdict


def fitting(spec, n_rows, n_classes=10, **head):
    kernels, _, y, _ = blob_kernels(n_rows, n_classes)
    # Wrapping is timed too: it copies the kernels, and the fit then checks and hashes them.
    return lambda: uncalibrated(spec, **head).fit(as_views(kernels), y)


def decomposing(n_rows):
    kernels = blob_kernels(n_rows)[0]
    return lambda: [np.linalg.eigh(kernel) for kernel in kernels]


def easy_mkl(n_rows):
    """MKLpy is under the GPL, so it is no dependency: install it to run this comparison."""
    import torch
    from MKLpy.algorithms import EasyMKL

    kernels, _, y, _ = blob_kernels(n_rows)
    tensors = [torch.tensor(kernel) for kernel in kernels]
    return lambda: EasyMKL(lam=0.1, learner=SVC(C=10), multiclass_strategy="ova").fit(
        tensors, torch.tensor(y)
    )


def main():
    start(__doc__, needs_data=False)
    races = [
        ("voaskf, n = 2000", fitting("voaskf", 2000), "five numpy.linalg.eigh", decomposing(2000), 1),
        (
            "voaskf, n = 750, 30 classes",
            fitting("voaskf", 750, 30),
            "5 classes",
            fitting("voaskf", 750, 5),
            1.5,
        ),
    ]
    try:
        races.append(("askf, n = 1000", fitting("askf", 1000, C=10), "EasyMKL", easy_mkl(1000), 0.5))
    except ImportError as error:
        print(f"EasyMKL is left out ({error}): pip install MKLpy\n")
    rows = []
    for name, job, peer_name, peer, limit in races:
        ours, theirs = median_seconds(job, peer)
        rows.append(
            [
                name,
                ours,
                peer_name,
                theirs,
                f"{ours / theirs:.2f}",
                f"{limit}: {verdict(ours <= limit * theirs)}",
            ]
        )
    print_table("Speed", ["fit", "seconds", "peer", "seconds", "ratio", "limit"], rows)


if __name__ == "__main__":
    main()
