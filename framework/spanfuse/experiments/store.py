"""Finished fits on disk, so that an experiment goes on where it was stopped."""

import hashlib
import io
import json
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.records import digest
from spanfuse.persistence.atomic import write_atomically
from spanfuse.tasks.metrics.assessor import Predictions


class Store:
    """A file for each model on each data set, named by all that its predictions depend on."""

    def __init__(self, folder: Path | None, comparer: Comparison) -> None:
        self._folder, self._ends = folder, np.cumsum([len(fold.test) for fold in comparer.folds])[:-1]
        folds = [[fold.seed, fold.training.tolist(), fold.test.tolist()] for fold in comparer.folds]
        setup = [
            version("spanfuse"),
            digest(comparer.data),
            comparer.data.task,
            folds,
            comparer.assessor.needs_probabilities,
        ]
        self._setup = hashlib.sha256(json.dumps(setup).encode()).hexdigest()

    def read(self, model: Contender) -> list[Predictions] | None:
        """None also for a file that is damaged, so that the model is fitted again."""
        if (file := self._file(model)) is None or not zipfile.is_zipfile(file):
            return None
        with np.load(file) as stored:
            predictions, seconds = np.split(stored["predictions"], self._ends), stored["seconds"].tolist()
            shares = (
                np.split(stored["probabilities"], self._ends)
                if "probabilities" in stored
                else [None] * len(seconds)
            )
        return [Predictions(*one) for one in zip(predictions, shares, seconds, strict=True)]

    def write(self, model: Contender, tested: list[Predictions]) -> None:
        if (file := self._file(model)) is None:
            return
        predictions, probabilities, seconds = zip(*tested, strict=True)
        shares = {} if probabilities[0] is None else {"probabilities": np.concatenate(probabilities)}
        content = io.BytesIO()
        np.savez(content, predictions=np.concatenate(predictions), seconds=seconds, **shares)  # type: ignore[arg-type, unused-ignore]
        write_atomically(file, content.getvalue())

    def _file(self, model: Contender) -> Path | None:
        key = hashlib.sha256(json.dumps([self._setup, model.settings()]).encode()).hexdigest()
        return self._folder and self._folder / f"{key[:32]}.npz"
