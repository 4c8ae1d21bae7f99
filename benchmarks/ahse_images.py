"""AHSE beside an SVM on all of MNIST and Fashion-MNIST: accuracy, time and memory. Needs Linux."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

from sklearn.svm import SVC

from common import print_table, start, uncalibrated, verdict
from images import NAMES, load_images

PEER = "SVC(C=10)"
GOALS = {"ahse": (98.7, 89.5), "ahse-image": (99.1, 92.3)}


def measured(folder, name, spec):
    """Test accuracy, the seconds to fit and predict, and the process's peak memory in GB, data included."""
    X, new, y, truth = load_images(folder, name)
    model = SVC(C=10) if spec == PEER else uncalibrated(spec, random_state=0)
    started = time.perf_counter()
    accuracy = 100 * model.fit(X, y).score(new, truth)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return accuracy, time.perf_counter() - started, peak_kib * 1024 / 1e9


def main():
    folder = start(__doc__)
    # A process for each fit, so that each has its own peak.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for at, name in enumerate(NAMES):
            runs = {spec: pool.submit(measured, folder, name, spec).result() for spec in (PEER, *GOALS)}
            rows = []
            for spec, (accuracy, seconds, peak) in runs.items():
                ratio, goals = seconds / runs[PEER][1], {}
                if spec in GOALS:
                    goals[f"{GOALS[spec][at]}%"] = round(accuracy, 2) >= GOALS[spec][at]
                if spec == "ahse":
                    goals |= {"ratio 0.5": ratio <= 0.5, "4 GB": peak <= 4}
                verdicts = "; ".join(f"{goal}: {verdict(met)}" for goal, met in goals.items())
                rows.append(
                    [spec, f"{accuracy:.2f}", f"{seconds:.0f}", f"{ratio:.2f}", f"{peak:.1f}", verdicts]
                )
            print_table(name, ["model", "test %", "seconds", "ratio", "peak GB", "goals"], rows)


if __name__ == "__main__":
    main()
