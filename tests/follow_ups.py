"""A cohort with ties, late entry and two causes, from numbers that are the same on every machine."""

import numpy as np
import pandas as pd


def cohort(n_rows=160):
    """`tests/fixtures/competing_risks.R` computes R's results for it."""
    noise = (np.sin(np.arange(1.0, 6 * n_rows + 1) ** 2) * 1e3 % 1).reshape(6, n_rows).round(3).clip(0.001)
    X = pd.DataFrame({"a": 2 * noise[0] - 1, "b": 2 * noise[1] - 1})
    lives = -np.log(noise[2:5]) * [6 * np.exp(-1.5 * X["a"]), 9 * np.exp(-1.5 * X["b"]), np.full(n_rows, 12)]
    entry = np.where(noise[5] < 0.5, (8 * noise[5]).round(1), 0)
    time = (entry + lives.min(axis=0) + 0.1).round(1)
    return X, pd.DataFrame({"entry": entry, "time": time, "cause": (lives.argmin(axis=0) + 1) % 3})
