"""RealMLP on the splits of `auto_accuracy`. It takes hours in all, so each part keeps its scores."""

import json
from importlib.util import find_spec

import numpy as np

from auto_cases import cases
from auto_rivals import real_mlp, split_scores
from common import print_table, start_parts
from parts import PARTS, RESULTS

SPLITS_IN_A_PART, SCORES = 5, RESULTS / "realmlp"


def splits_by_part(case):
    """The case's splits, under the names of the parts that run them."""
    name, starts = case.name.replace(" ", "_"), range(0, len(case.splits), SPLITS_IN_A_PART)
    return {
        name if len(starts) == 1 else f"{name}-{number}": case.splits[at : at + SPLITS_IN_A_PART]
        for number, at in enumerate(starts, 1)
    }


def kept_score(case):
    """The mean over the case's splits, or NaN until all of its parts have run."""
    files = [SCORES / f"{part}.json" for part in splits_by_part(case)]
    if not all(file.exists() for file in files):
        return np.nan
    return np.mean([score for file in files for score in json.loads(file.read_text())])


def main():
    (folder, chosen), rows = start_parts(__doc__, PARTS["auto_realmlp"]), []
    if not find_spec("pytabkit"):
        print("RealMLP is left out: pip install pytabkit")
        return
    known = {part: (case, splits) for case in cases(folder) for part, splits in splits_by_part(case).items()}
    SCORES.mkdir(parents=True, exist_ok=True)
    for part in chosen:
        scores = split_scores(real_mlp, *known[part])
        (SCORES / f"{part}.json").write_text(json.dumps(scores))
        rows.append([part, np.mean(scores)])
    print_table("Accuracy, or R2 on diabetes", ["part", "RealMLP"], rows)


if __name__ == "__main__":
    main()
