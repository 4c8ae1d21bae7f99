"""A loaded model, which turns a batch of inputs into one vector for each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import CONFIG_MAPPING, AutoModel, logging

from spanfuse.api import SpecError
from spanfuse_plugins.pretrained.checkpoint import Checkpoint, cause, loading
from spanfuse_plugins.pretrained.inputs import Inputs, Preparer, load_preparer
from spanfuse_plugins.pretrained.recipe import Modality, Pooling, Recipe

_KEPT_MODELS = 4
_ROUNDING = 1e-4
_POOLS: dict[Pooling, Callable[[torch.Tensor], torch.Tensor]] = {
    "mean": lambda states: states.mean(dim=1),
    "max": lambda states: states.amax(dim=1),
    "first": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
}


@dataclass
class Network:
    name: str
    prepare: Preparer
    forward: Callable[..., Any]
    device: str
    is_tower: bool
    missing_weights: list[str]
    is_known_to_repeat: bool = False

    def require_repeatable(self, twice: Sequence[Inputs], recipe: Recipe) -> None:
        """`twice` is one item, prepared two times."""
        first, second = (self._embedded(inputs, recipe) for inputs in twice)
        if np.abs(first - second).max() > _ROUNDING * np.abs(first).max():
            why = "it draws at random, and gives one item different features each time."
            raise self._failure(recipe, why)
        self.is_known_to_repeat = True

    def vectors(self, batch: Sequence[Inputs], recipe: Recipe) -> NDArray[np.float32]:
        """The inputs are all of one shape."""
        return self._embedded({key: np.concatenate([one[key] for one in batch]) for key in batch[0]}, recipe)

    def _embedded(self, arrays: Inputs, recipe: Recipe) -> NDArray[np.float32]:
        try:
            # By default, cuDNN convolves with ten bits of mantissa, and the cache would keep the result.
            with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                tensors = {key: torch.from_numpy(array).to(self.device) for key, array in arrays.items()}
                output = self.forward(**tensors, output_hidden_states=recipe.layer is not None)
                pooled = self._pooled(output, recipe)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            # The framework recognises a full device by the original error, and names `batch_size`.
            if isinstance(error, torch.cuda.OutOfMemoryError):
                raise
            raise self._failure(recipe, cause(error)) from error
        if not pooled.isfinite().all():
            lacking = ", ".join(self.missing_weights[:4])
            why = f"its files lack weights, such as {lacking}." if lacking else "its output is not finite."
            raise self._failure(recipe, why)
        return (torch.nn.functional.normalize(pooled) if recipe.normalize else pooled).cpu().numpy()

    def _pooled(self, output: Any, recipe: Recipe) -> torch.Tensor:
        pooling = self._usual_pooling(output, recipe) if recipe.pooling == "auto" else recipe.pooling
        if pooling == "pooler":
            if output.get("pooler_output") is None:
                raise ValueError("it has no pooler. Choose another `pooling`")
            return torch.flatten(output.pooler_output, 1)
        states = _states(output, recipe.layer)
        # A convolutional network gives channels, height and width.
        return _POOLS[pooling](states.flatten(2).mT if states.ndim == 4 else states)

    def _usual_pooling(self, output: Any, recipe: Recipe) -> Pooling:
        if recipe.layer is not None:
            return "mean"
        if self.is_tower:
            return "pooler"
        if recipe.modality != "image":
            return "mean"
        is_trained = not any("pooler" in name for name in self.missing_weights)
        if is_trained and output.get("pooler_output") is not None:
            return "pooler"
        return "first" if output.last_hidden_state.ndim == 3 else "mean"

    def _failure(self, recipe: Recipe, why: str) -> SpecError:
        return SpecError(f"The pretrained model {self.name!r} cannot embed {recipe.modality}: {why}")


@lru_cache(_KEPT_MODELS)
def load_network(checkpoint: Checkpoint, modality: Modality, device: str) -> Network:
    with loading(checkpoint.name), _quiet():
        _refuse_own_code(checkpoint)
        # An attention that the model's config names could be a kernel to download and run.
        model, found = checkpoint.load(
            AutoModel, dtype=torch.float32, attn_implementation=None, output_loading_info=True
        )
        prepare = load_preparer(checkpoint, modality, model.config)
    # A masked autoencoder hides most patches, as in its pretraining, unless it is told not to.
    if hasattr(model.config, "mask_ratio"):
        model.config.mask_ratio = 0.0
    missing = sorted(found["missing_keys"])
    for name, weights in model.named_parameters():
        # transformers draws these at random. Most are never used, and NaN gives away those that are.
        if name in missing:
            weights.data.fill_(torch.nan)
    tower = getattr(model, f"get_{modality}_features", None)
    # The config would not tell: that of a T5 saved without its decoder still builds one.
    if tower is None and "decoder_input_ids" in signature(model.forward).parameters:
        model = model.get_encoder()
    model.eval().to(device)
    return Network(checkpoint.name, prepare, tower or model, device, tower is not None, missing)


def _states(output: Any, layer: int | None) -> Any:
    if layer is None:
        return output.last_hidden_state
    if not -len(output.hidden_states) <= layer < len(output.hidden_states):
        raise ValueError(f"`layer` is {layer}, and its layers are 0 to {len(output.hidden_states) - 1}")
    return output.hidden_states[layer]


def _refuse_own_code(checkpoint: Checkpoint) -> None:
    """transformers refuses too, but advises an option that the encoder does not have."""
    config = checkpoint.settings("config.json")
    if "auto_map" in config and config.get("model_type") not in CONFIG_MAPPING:
        raise ValueError("its architecture is not in transformers, and the encoder runs no code from a model")


@contextmanager
def _quiet() -> Iterator[None]:
    """Without transformers' bars, and its table of the heads' weights that go unused."""
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
