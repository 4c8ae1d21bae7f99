"""AHSE beside an SVM on all of MNIST and Fashion-MNIST: accuracy, time and memory. Needs Linux."""

import time

from sklearn.svm import SVC

from common import in_own_process, print_table, start_parts, uncalibrated, verdict
from images import NAMES, load_images
from parts import PARTS

PEER = "SVC(C=10)"
GOALS = {"ahse": (98.7, 89.5), "ahse-image": (99.1, 92.3)}


def measured(folder, name, spec):
    """Test accuracy, and the seconds to fit and predict."""
    X, new, y, truth = load_images(folder, name)
    model = SVC(C=10) if spec == PEER else uncalibrated(spec, random_state=0)
    started = time.perf_counter()
    accuracy = 100 * model.fit(X, y).score(new, truth)
    return accuracy, time.perf_counter() - started


def main():
    folder, chosen = start_parts(__doc__, PARTS["ahse_images"])
    for name in chosen:
        at = NAMES.index(name)
        runs = {spec: in_own_process(measured, folder, name, spec) for spec in (PEER, *GOALS)}
        rows = []
        for spec, ((accuracy, seconds), peak) in runs.items():
            ratio, goals = seconds / runs[PEER][0][1], {}
            if spec in GOALS:
                goals[f"{GOALS[spec][at]}%"] = round(accuracy, 2) >= GOALS[spec][at]
            if spec == "ahse":
                goals |= {"ratio 0.3": ratio <= 0.3, "4 GB": peak <= 4}
            verdicts = "; ".join(f"{goal}: {verdict(met)}" for goal, met in goals.items())
            rows.append([spec, f"{accuracy:.2f}", f"{seconds:.0f}", f"{ratio:.2f}", f"{peak:.1f}", verdicts])
        print_table(name, ["model", "test %", "seconds", "ratio", "peak GB", "goals"], rows)


if __name__ == "__main__":
    main()
