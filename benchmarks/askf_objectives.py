"""The objective values that the authors' code and Clarabel reach on the paper's blobs, beside ours."""

from common import as_views, blob_kernels, print_table, start, uncalibrated, verdict

PUBLISHED = [
    (100, (10, 1, 100, 0.1), -318183.77),
    (100, (1, 10, 10, 1), -326.58),
    (400, (10, 1, 100, 0.1), -1386128.23),
    (400, (1, 10, 10, 1), -4870.85),
    (1000, (1, 10, 10, 1), -20941.62),
]
CONVEX = [(100, -10.0085), (400, -12.6078)]


def compared(n_rows, model, reference):
    kernels, _, y, _ = blob_kernels(n_rows)
    objective = model.fit(as_views(kernels), y).report_["objective"]
    excess = (objective - reference) / abs(reference)
    return [str(reference), f"{objective:.4f}", f"{excess:+.1e}", verdict(excess <= 1e-4)]


def main():
    start(__doc__, needs_data=False)
    rows = []
    for n_rows, settings, reference in PUBLISHED:
        model = uncalibrated("voaskf", **dict(zip(("beta", "gamma", "delta", "C"), settings, strict=True)))
        rows.append(
            [n_rows, "published, " + ", ".join(map(str, settings)), *compared(n_rows, model, reference)]
        )
    for n_rows, reference in CONVEX:
        model = uncalibrated({"extends": "voaskf", "head": "minimax-svm"}, C=1)
        rows.append([n_rows, "convex, p = 2, C = 1", *compared(n_rows, model, reference)])
    header = ["n", "objective (beta, gamma, delta, C)", "reference", "ours", "relative excess", "within 1e-4"]
    print_table("Objective values", header, rows)


if __name__ == "__main__":
    main()
