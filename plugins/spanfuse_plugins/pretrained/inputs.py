"""One item as the arrays that a model takes. An item never meets another here."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import AutoFeatureExtractor, AutoImageProcessor, AutoTokenizer

from spanfuse_plugins.pretrained.checkpoint import Checkpoint
from spanfuse_plugins.pretrained.media import decoded_image, decoded_sound
from spanfuse_plugins.pretrained.recipe import Modality, Recipe, modalities

Inputs = Mapping[str, NDArray[Any]]
"""A batch of one."""
Preparer = Callable[[bytes, Recipe], Inputs]

# A tokenizer without a limit states a huge one.
_NO_LIMIT, _DEFAULT_TOKENS = 10**9, 512


def load_preparer(checkpoint: Checkpoint, modality: Modality, config: Any) -> Preparer:
    preparers = {"text": _text_preparer, "image": _image_preparer, "audio": _audio_preparer}
    try:
        return preparers[modality](checkpoint, config)
    except (OSError, ValueError) as error:
        if modality in (found := modalities(checkpoint)):
            raise
        raise ValueError(f"it reads {' and '.join(found)}, and `modality` is {modality}") from error


def _text_preparer(checkpoint: Checkpoint, config: Any) -> Preparer:
    tokenizer = checkpoint.load(AutoTokenizer)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("it has neither a tokenizer's vocabulary nor a preprocessor_config.json")
    stated = tokenizer.model_max_length, getattr(config.get_text_config(), "max_position_embeddings", 0)
    limit = min((tokens for tokens in stated if tokens and 0 < tokens < _NO_LIMIT), default=None)

    def prepare(content: bytes, recipe: Recipe) -> Inputs:
        wanted = recipe.max_tokens or limit or _DEFAULT_TOKENS
        length = min(wanted, limit or wanted)
        text = recipe.prompt + content.decode()
        ids = tokenizer(text.lower() if recipe.lower_case else text, truncation=True, max_length=length)[
            "input_ids"
        ]
        if recipe.pads:
            filling = [tokenizer.pad_token_id] * ((limit or length) - len(ids))
            return {"input_ids": np.array([ids + filling], dtype=np.int64)}
        # A tokenizer that adds no markers leaves nothing of an empty text.
        tokens = np.array([ids or [tokenizer.eos_token_id or 0]], dtype=np.int64)
        return {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}

    return prepare


def _image_preparer(checkpoint: Checkpoint, config: Any) -> Preparer:
    # Otherwise the pixels would depend on whether torchvision happens to be installed.
    processor = checkpoint.load(AutoImageProcessor, backend="pil")
    return lambda content, recipe: dict(processor(decoded_image(content), return_tensors="np"))


def _audio_preparer(checkpoint: Checkpoint, config: Any) -> Preparer:
    extractor = checkpoint.load(AutoFeatureExtractor)
    rate = extractor.sampling_rate

    def prepare(content: bytes, recipe: Recipe) -> Inputs:
        assert recipe.max_seconds is not None
        # CLAP would crop what is longer than its window at random.
        samples = decoded_sound(content, rate, recipe.max_seconds)[
            : getattr(extractor, "nb_max_samples", None)
        ]
        return dict(extractor(samples, sampling_rate=rate, return_tensors="np"))

    return prepare
