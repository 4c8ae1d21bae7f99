"""The file of a search's finished trials. It is replaced whole after each, so a kill cannot tear it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from spanfuse.errors import DataError, option
from spanfuse.persistence.atomic import write_atomically
from spanfuse.specs.ranges import as_key


class Trial(BaseModel):
    number: int
    params: dict[str, Any]
    scores: list[float]
    """One for each fold, one in all if the folds are pooled, or none if the trial failed."""
    error: str | None = None

    @property
    def score(self) -> float:
        # Rounded, so that equal counts of right rows tie however they fell among the folds.
        return float(f"{fmean(self.scores):.12g}")


class TrialLog(BaseModel):
    spanfuse_study: Literal[1]
    """The format."""
    setup: dict[str, Any]
    """All that the scores depend on, by the name that a refusal gives it."""
    seconds: float = 0
    trials: list[Trial] = []
    """In the order of their numbers. One that was interrupted is not here."""

    @classmethod
    def opened(cls, path: Path | None, setup: dict[str, Any]) -> "TrialLog":
        if path is None or not path.exists():
            return cls(spanfuse_study=1, setup=setup)
        advice = f"Name another file with {option('study')}, or delete this one to start anew."
        try:
            study = cls.model_validate_json(path.read_bytes() if path.is_file() else b"")
        except ValidationError:
            raise DataError(f"{path} is not a study that `tune` wrote, or is damaged. {advice}") from None
        differing = [
            name if isinstance(now, dict) else f"{name} ({study.setup.get(name)} there, {now} here)"
            for name, now in setup.items()
            if as_key(study.setup.get(name)) != as_key(now)
        ]
        if differing:
            raise DataError(f"{path} is of another search. It differs in: {', '.join(differing)}. {advice}")
        return study

    def add(self, trial: Trial, seconds: float, path: Path | None) -> None:
        self.trials = sorted([*self.trials, trial], key=lambda one: one.number)
        self.seconds = seconds
        if path is not None:
            write_atomically(path, self.model_dump_json(indent=1).encode())

    def ranked(self, is_loss: bool) -> list[Trial]:
        """Those that did not fail, the best first. Of equals, the earliest wins."""
        scored = [trial for trial in self.trials if trial.error is None]
        return sorted(scored, key=lambda trial: trial.score if is_loss else -trial.score)


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Two searches would write over each other's trials. The system frees the lock of one that is killed."""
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
