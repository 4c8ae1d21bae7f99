"""Vectors on disk. SQLite's transactions keep a file whole under concurrent processes and kills."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import SpecError
from spanfuse_plugins.pretrained.checkpoint import Checkpoint, cause
from spanfuse_plugins.pretrained.recipe import Recipe

Vectors = Mapping[bytes, NDArray[np.float32]]

# Raise it when the same model, recipe and item come to give other features.
_VERSION = 2
_SECONDS_TO_WAIT = 120


class Cache:
    """The vectors of one model and recipe, by the checksum of the item."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")

    def read(self, keys: Iterable[bytes]) -> Vectors:
        """Return the vectors that it has of these keys."""
        return {
            key: np.frombuffer(vector, "<f4")
            for key in keys
            for (vector,) in self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
        }

    def write(self, vectors: Vectors) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def cache_file(checkpoint: Checkpoint, recipe: Recipe) -> Path:
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("SPANFUSE_CACHE") or user_cache_path("spanfuse", appauthor=False))
    identity = json.dumps([_VERSION, checkpoint.revision, asdict(recipe)])
    return folder / "pretrained" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.sqlite"


@contextmanager
def opened(file: Path | None) -> Iterator[Cache]:
    """Open the cache in this file. Without a file, it keeps nothing beyond this block."""
    try:
        if file is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file or ":memory:", timeout=_SECONDS_TO_WAIT)) as database:
            yield Cache(database)
    except (OSError, sqlite3.Error) as error:
        raise SpecError(
            f"The encoder 'pretrained' cannot use its cache {file}: {cause(error)} Delete the file, name "
            "another folder in SPANFUSE_CACHE, or set `cache: false`."
        ) from error
