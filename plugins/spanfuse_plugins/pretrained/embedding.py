"""The fitted encoder: each item's vector from the cache or, failing that, from the model."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Backend, DenseTable, Floats, Map, MissingExtraError, Progress, Views
from spanfuse_plugins.pretrained.cache import Vectors, cache_file, opened
from spanfuse_plugins.pretrained.checkpoint import Checkpoint, cause
from spanfuse_plugins.pretrained.items import Item, as_item, refusal
from spanfuse_plugins.pretrained.recipe import Recipe

# Twice the weights of a small model, for a hundred tokens.
WORK_PER_ROW = 5e9
_EXTRA = ("transformers", "huggingface_hub", "PIL", "platformdirs", "soundfile")
# The input values that wait for a batch. A minute of sound already takes a gigabyte inside a model.
_WAITING_VALUES = {"text": 2**21, "image": 2**26, "audio": 2**20}
# Folds on threads share the loaded model, and each should find what the one before it embedded.
_ONE_AT_A_TIME = threading.Lock()
Arrays = TypeVar("Arrays", bound=Mapping[str, NDArray[Any]])


def require_extra() -> None:
    if missing := [module for module in _EXTRA if find_spec(module) is None]:
        raise MissingExtraError.of(
            "pretrained", f"The encoder 'pretrained' cannot import {', '.join(missing)}"
        )


@dataclass(frozen=True)
class Embedding(Map):
    checkpoint: Checkpoint
    recipe: Recipe
    views: tuple[str, ...]
    folder: str
    batch_size: int
    cache: bool

    def transform(self, x: Views, backend: Backend) -> Views:
        require_extra()
        return self.embedded(x, backend, Progress())

    def work(self, n_rows: int) -> float:
        return n_rows * WORK_PER_ROW

    def embedded(self, x: Views, backend: Backend, progress: Progress) -> Views:
        # Every cell is checked before the first is embedded.
        columns = {
            view: [as_item(cell, view, self.recipe.modality, self.folder) for cell in x[view].items]
            for view in self.views
        }
        device = backend.accelerator
        tables = {view: self._table(items, view, device, progress) for view, items in columns.items()}
        return Views({view: DenseTable(backend.asarray(values)) for view, values in tables.items()})

    def report(self) -> Mapping[str, Any]:
        used = {
            "model": self.checkpoint.name,
            "revision": self.checkpoint.revision,
            "modality": self.recipe.modality,
        }
        # A key for each view, since the reports of a spec's encoders overwrite each other's keys.
        return {f"pretrained:{view}": used for view in self.views}

    def _table(self, items: Sequence[Item], view: str, device: str, progress: Progress) -> Floats:
        checkpoint, distinct = self.checkpoint.verified(), {item.key: item for item in items}
        with _ONE_AT_A_TIME, opened(cache_file(checkpoint, self.recipe) if self.cache else None) as cache:
            vectors = dict(cache.read(distinct))
            if new := [item for key, item in distinct.items() if key not in vectors]:
                with progress.task(f"embedding {view}", len(new)) as advance:
                    for batch in self._computed(checkpoint, new, view, device):
                        cache.write(batch)
                        vectors.update(batch)
                        for _ in batch:
                            advance()
        return np.array([vectors[item.key] for item in items], dtype=np.float64)

    def _computed(
        self, checkpoint: Checkpoint, items: Sequence[Item], view: str, device: str
    ) -> Iterator[Vectors]:
        from spanfuse_plugins.pretrained.inputs import Inputs
        from spanfuse_plugins.pretrained.network import load_network

        network = load_network(checkpoint, self.recipe.modality, device)

        def prepared(item: Item) -> tuple[bytes, Inputs]:
            try:
                return item.key, network.prepare(item.content(), self.recipe)
            except Exception as error:
                # Decoders raise anything from SyntaxError to struct.error on a damaged file.
                raise refusal(item.cell, view, cause(error)) from error

        most_values = _WAITING_VALUES[self.recipe.modality]
        # Before anything is cached: what draws at random would give other features at predict.
        if not network.is_known_to_repeat:
            network.require_repeatable([prepared(items[0])[1] for _ in range(2)], self.recipe)
        for batch in unpadded_batches(map(prepared, items), self.batch_size, most_values):
            yield dict(zip(batch, network.vectors(list(batch.values()), self.recipe), strict=True))


def unpadded_batches(
    keyed: Iterable[tuple[bytes, Arrays]], size: int, most_values: int
) -> Iterator[dict[bytes, Arrays]]:
    """Yield batches of one shape: when `size` inputs have it, or all that wait hold `most_values` numbers.

    Padding would make a row depend on its batch mates: wav2vec2 normalises over it and takes no mask.
    """
    waiting: dict[object, dict[bytes, Arrays]] = {}
    n_values = 0
    for key, inputs in keyed:
        shape = tuple(array.shape for array in inputs.values())
        own_values = sum(array.size for array in inputs.values())
        waiting.setdefault(shape, {})[key] = inputs
        n_values += own_values
        if len(waiting[shape]) == size:
            yield waiting.pop(shape)
            n_values -= size * own_values
        elif n_values >= most_values:
            yield from waiting.values()
            waiting, n_values = {}, 0
    yield from waiting.values()
