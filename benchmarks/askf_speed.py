"""Fit times as ratios against a peer in the same run. Kernels are given, and nothing is calibrated."""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from common import (
    as_views,
    blob_kernels,
    median_seconds,
    print_table,
    standardised,
    start,
    uncalibrated,
    verdict,
)


def fitting(spec, n_rows, n_classes=10, **head):
    kernels, _, y, _ = blob_kernels(n_rows, n_classes)
    return partial(_fit, uncalibrated(spec, **head), kernels, y)


def decomposing(kernels):
    return lambda: [np.linalg.eigh(kernel) for kernel in kernels]


def on_real_views(folder):
    """Their kernels have full rank, so the search for a low one is in vain."""
    digits, folds = np.load(folder / "multiview/mfeat.npz"), np.load(folder / "proximity/protein_fold.npz")
    sets = {
        "mfeat": (digits, ["fou", "fac", "kar", "pix", "zer", "mor"], slice(None, None, 2)),
        "protein fold": (folds, folds["view_names"], folds["is_train"]),
    }
    for name, (data, views, rows) in sets.items():
        kernels, y = (
            [rbf_kernel(standardised(data[view][rows].astype(float))) for view in views],
            data["y"][rows],
        )
        job = partial(_fit, uncalibrated("voaskf"), kernels, y)
        yield f"voaskf, {name}, {len(y)} rows", job, f"{len(views)} eigh", decomposing(kernels), np.inf


def _fit(model, kernels, y):
    # Wrapping is timed too: it copies the kernels, and the fit then checks and hashes them.
    return model.fit(as_views(kernels), y)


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
    folder = start(__doc__, needs_data=False)
    races = [
        ("voaskf, n = 2000", fitting("voaskf", 2000), "five eigh", decomposing(blob_kernels(2000)[0]), 0.6),
        (
            "voaskf, n = 750, 30 classes",
            fitting("voaskf", 750, 30),
            "5 classes",
            fitting("voaskf", 750, 5),
            1.5,
        ),
    ]
    races += on_real_views(folder) if folder else []
    try:
        races.append(("askf, n = 1000", fitting("askf", 1000, C=10), "EasyMKL", easy_mkl(1000), 0.35))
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
                f"{limit}: {verdict(ours <= limit * theirs)}" if limit < np.inf else "",
            ]
        )
    print_table("Speed", ["fit", "seconds", "peer", "seconds", "ratio", "limit"], rows)


if __name__ == "__main__":
    main()
