"""`inspect` names what the other commands would warn of or refuse."""

import numpy as np
import pandas as pd


def test_inspect_names_leaks_and_refuses_no_gaps(run):
    dead = np.arange(90) % 2 == 0
    days = np.where(dead, np.random.default_rng(0).exponential(size=90), np.nan)
    pd.DataFrame({"days": days, "cause": np.where(dead, "x", ""), "dead": dead}).to_csv("t.csv", index=False)
    assert "'days', 'cause' gives the target away" in run("inspect t.csv --target dead").out
    assert "have no time" in run("inspect t.csv --target days --event dead").out
