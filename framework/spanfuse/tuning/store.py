"""Finished trials on disk, so that a search or an experiment goes on where it was stopped."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from spanfuse.errors import DataError, option
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.records import digest
from spanfuse.persistence.atomic import write_atomically
from spanfuse.specs.search import as_key


class Trial(BaseModel, ser_json_inf_nan="constants"):
    """One model's cross-validation."""

    number: int = 1
    params: dict[str, Any] = {}
    """The settings in which it differs from the store's spec."""
    scores: list[float] = []
    """In a search: one for each fold, one in all if the folds are pooled, or none if the trial failed."""
    predictions: list[list[Any]] = []
    """In an experiment: the fields of each fold's `Predictions`."""
    error: str | None = None

    @property
    def score(self) -> Any:
        """The mean score, or None. It is rounded, so that equal counts of right rows tie in any folds."""
        return float(f"{fmean(self.scores):.12g}") if self.scores else None


class TrialStore(BaseModel, ser_json_inf_nan="constants"):
    """The trials of one spec on the same folds. The file is replaced whole, so a kill cannot tear it."""

    path: Path | None = Field(default=None, exclude=True)
    """Without one, nothing is written."""
    spanfuse_study: Literal[1] = 1
    """The format."""
    setup: dict[str, Any]
    """All that the trials depend on, by the name that a refusal gives it."""
    seconds: float = 0
    trials: list[Trial] = []
    """In the order of their numbers. One that was interrupted is not here."""

    def resume(self) -> None:
        """Take over the trials in the file, if there is one. Refuse any other file, and leave it as it is."""
        if self.path is None or not self.path.exists():
            return
        advice = f"Name another file with {option('study')}, or delete this one to start anew."
        try:
            stored = self.model_validate_json(self.path.read_bytes() if self.path.is_file() else b"")
        except ValidationError:
            raise DataError(
                f"{self.path} is not a study that `tune` wrote, or is damaged. {advice}"
            ) from None
        for name, now in self.setup.items():
            if as_key(then := stored.setup.get(name)) != as_key(now):
                what = name if isinstance(now, dict) else f"{name} ({then} there, {now} here)"
                raise DataError(f"{self.path} is of another search. It differs in: {what}. {advice}")
        self.seconds, self.trials = stored.seconds, stored.trials

    def add(self, trial: Trial) -> None:
        """Keep a finished trial."""
        self.trials = sorted([*self.trials, trial], key=lambda one: one.number)
        if self.path is not None:
            write_atomically(self.path, self.model_dump_json().encode())


def describe_setup(comparison: Comparison, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the `setup` of a store: the release, these `settings`, and the rows of each fold."""
    folds = [[fold.seed, fold.training.tolist(), fold.test.tolist()] for fold in comparison.folds]
    rows = hash_json([digest(comparison.data), comparison.data.task, folds])
    return {"release": version("spanfuse"), **settings, "rows of the folds": {"sha256": rows}}


def hash_json(value: object) -> str:
    """Return the SHA-256 of a value in JSON's types."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Lock a store against a second search. The system frees the lock of one that is killed."""
    file = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        held = FileLock(file).acquire(blocking=False)
    except Timeout:
        raise DataError(
            f"Another `tune` is running on {path}. Wait for it, name another file with {option('study')}, or "
            f"share one search among workers with {option('scheduler')}."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                file.unlink()
