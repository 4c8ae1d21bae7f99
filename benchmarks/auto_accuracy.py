"""The unchanged `auto` spec beside what users would pick instead, and how often each of its members wins."""

from collections import defaultdict
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.stats import rankdata

import auto_realmlp
from auto_cases import cases
from auto_rivals import RIVALS, easy_mkl, split_scores
from common import print_table, start, verdict
from spanfuse import Classifier, Regressor

# For each kind of data: level with the best rival, and the aim beyond that.
GOALS = {"UCI": (0.81, 0.83), "mfeat": (0.978, 0.985), "protein fold": (0.66, 0.70), "genes": (0.90, 0.92)}


def auto_runs(case):
    """The mean score, and each split's leaderboard."""
    model = (Regressor if case.is_regression else Classifier)("auto", random_state=0)
    runs = [
        (
            model.fit(case.x[train], case.y[train]).score(case.x[test], case.y[test]),
            model.report_["leaderboard"],
        )
        for train, test in case.splits
    ]
    return np.mean([score for score, _ in runs]), [board for _, board in runs]


def rival_score(name, predict, case):
    if name == "EasyMKL" and not (case.has_views and len(case.x.forms) > 1):
        return np.nan
    return np.mean(split_scores(predict, case, case.splits))


def rival_scorers():
    """By each rival's name, the function that gives its mean score on a case."""
    rivals = dict(RIVALS)
    if find_spec("MKLpy"):
        rivals["EasyMKL"] = easy_mkl
    else:
        print("EasyMKL is left out: pip install MKLpy\n")
    scorers = {name: partial(rival_score, name, predict) for name, predict in rivals.items()}
    if any(auto_realmlp.SCORES.glob("*.json")):
        scorers["RealMLP"] = auto_realmlp.kept_score
    else:
        print("RealMLP is left out: run auto_realmlp first\n")
    return scorers


def print_scores(names, scores):
    """`scores` has a row for each case, with `auto` first and NaN where a rival does not apply."""
    table = np.round(list(scores.values()), 3)
    rows = [
        [name, *("" if np.isnan(one) else f"**{one:.3f}**" if one == np.nanmax(row) else one for one in row)]
        for (name, _), row in zip(scores, table, strict=True)
    ]
    ranks = rankdata(-table, axis=1, nan_policy="omit")
    rows.append(["mean rank", *(f"{rank:.2f}" for rank in np.nanmean(ranks, axis=0))])
    duels = [
        [np.sum(how(table[:, 0], other)) for how in (np.greater, np.equal, np.less)] for other in table.T[1:]
    ]
    rows.append(["auto wins, ties, loses", "", *(", ".join(map(str, duel)) for duel in duels)])
    print_table("Accuracy, or R2 on diabetes", ["data", *names], rows)


def print_goals(scores):
    rows = []
    for kind, goals in GOALS.items():
        means = np.mean([row for (_, own), row in scores.items() if own == kind], axis=0)
        verdicts = (f"{goal}: {verdict(means[0] >= goal)}" for goal in goals)
        rows.append([kind, f"{means[0]:.4f}", f"{np.nanmax(means[1:]):.4f}", *verdicts])
    print_table("Goals", ["data", "auto", "best rival", "goal", "further aim"], rows)


def print_members(boards):
    entries = defaultdict(list)
    for board in boards:
        for place, entry in enumerate(board):
            entries[entry["member"]].append((place == 0, entry["weight"] > 0, entry["weight"]))
    rows = [
        [name, len(own), *np.sum(own, axis=0)[:2].astype(int), f"{np.mean(own, axis=0)[2]:.2f}"]
        for name, own in entries.items()
    ]
    header = ["member", "fits that tried it", "best in", "blended in", "mean weight"]
    print_table("Members", header, sorted(rows, key=lambda row: -row[2]))


def main():
    folder, scores, boards = start(__doc__), {}, []
    rivals = rival_scorers()
    for case in cases(folder):
        score, own = auto_runs(case)
        scores[case.name, case.kind] = [score, *(scorer(case) for scorer in rivals.values())]
        boards += own
    print_scores(["auto", *rivals], scores)
    print_goals(scores)
    print_members(boards)


if __name__ == "__main__":
    main()
