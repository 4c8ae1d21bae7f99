"""What Lightning adds to a step, what phases 1 and 2 cost, and a fit beside `mlp`'s and on more rows."""

from functools import partial
from unittest import mock

import torch
from torch.nn import functional

from common import median_seconds, print_table, start, verdict
from spanfuse.api import Context
from spanfuse.specs.build import load_backend
from spanfuse_plugins.solvers.neural.lightning import Lightning
from wbsnn_tracks import TRACKS, Track, mnist, pca

EPOCHS, BATCH = 10, 128


def bare_loop(problem):
    """The same network, batches and optimiser, with nothing around them."""

    def tensor(values):
        return torch.tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else None)

    weights = {name: tensor(values).requires_grad_() for name, values in problem.start.items()}
    arrays = {name: tensor(values) for name, values in problem.constants.items()} | weights
    inputs, targets = tensor(problem.rows.inputs), tensor(problem.rows.targets)
    optimizer = torch.optim.AdamW(weights.values(), 0.01, fused=True)
    for _ in range(EPOCHS):
        order, n_batches = torch.randperm(len(inputs)), -(-len(inputs) // BATCH)
        for rows, wanted in zip(
            inputs[order].tensor_split(n_batches), targets[order].tensor_split(n_batches), strict=True
        ):
            optimizer.zero_grad()
            functional.cross_entropy(problem.network(arrays, rows, torch), wanted).backward()
            optimizer.step()


def step_and_phases(folder, track):
    X, y = track.draw(folder)
    with mock.patch.object(Lightning, "solve", autospec=True, side_effect=Lightning.solve) as solve:
        phases = track.model("wbsnn").fit(X, y).report_["phase_seconds"]
    problem, solver = solve.call_args.args[1], Lightning(epochs=EPOCHS, batch=BATCH)
    times = median_seconds(
        partial(solver.solve, problem, Context(load_backend("numpy"))), partial(bare_loop, problem)
    )
    ours, bare = 1000 * times / (EPOCHS * -(-len(X) // BATCH))
    share = sum(phases[:2]) / sum(phases)
    return [
        track.title,
        *(f"{figure:.2f}" for figure in (ours, bare)),
        f"{ours / bare:.2f} (1.35: {verdict(ours / bare <= 1.35)})",
        f"{share:.3f} (0.1: {verdict(share < 0.1)})",
    ]


def beside_mlp(folder, track):
    X, y = track.draw(folder)
    ours, peer = median_seconds(*(partial(track.model(spec).fit, X, y) for spec in ("wbsnn", "mlp")))
    return [track.title, f"{ours:.1f}", f"{peer:.1f}", f"{ours / peer:.2f} (4: {verdict(ours <= 4 * peer)})"]


def main():
    folder = start(__doc__)
    TRACKS[-1].model("wbsnn").fit(*TRACKS[-1].draw(folder))
    rows = [step_and_phases(folder, track) for track in TRACKS]
    print_table("Steps", ["data", "ms a step", "bare loop", "ratio", "share of phases 1 and 2"], rows)

    print_table(
        "Whole fits", ["data", "wbsnn seconds", "mlp seconds", "ratio"], [beside_mlp(folder, TRACKS[1])]
    )

    fits = []
    for n_rows in (5000, 50_000):
        track = Track("", mnist(n_rows), [pca(15)])
        fits.append(partial(track.model("wbsnn").fit, *track.draw(folder)))
    few, many = median_seconds(*fits)
    row = [f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f} (12: {verdict(many / few <= 12)})"]
    print_table("MNIST, d = 15", ["seconds at 5,000 rows", "at 50,000", "ratio"], [row])


if __name__ == "__main__":
    main()
