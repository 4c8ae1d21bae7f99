"""How a model is run, and which inputs its own files say that it reads. That needs no transformers."""

from dataclasses import dataclass
from typing import Literal

from spanfuse.api import Fitted
from spanfuse_plugins.pretrained.checkpoint import Checkpoint

Modality = Literal["text", "image", "audio"]
Pooling = Literal["auto", "mean", "max", "first", "last", "pooler"]

_TOWERS: dict[Modality, str] = {"text": "text_config", "image": "vision_config", "audio": "audio_config"}


@dataclass(frozen=True)
class Recipe(Fitted):
    """Everything but the model that the features of an item depend on."""

    modality: Modality
    layer: int | None
    pooling: Pooling
    normalize: bool
    max_tokens: int | None
    max_seconds: float | None
    prompt: str
    """What goes before every text."""
    lower_case: bool
    pads: bool
    """Whether a text is filled to the model's full length, and the filling is not masked."""


def modalities(checkpoint: Checkpoint) -> list[Modality]:
    """What the model reads. One like CLIP has a tower for each of several."""
    config = checkpoint.settings("config.json")
    if towers := [modality for modality, key in _TOWERS.items() if config.get(key)]:
        return towers
    parts = checkpoint.settings("processor_config.json")
    processor = (
        checkpoint.settings("preprocessor_config.json")
        or parts.get("image_processor")
        or parts.get("feature_extractor")
        or parts.get("audio_processor")
    )
    if processor:
        return ["audio" if "sampling_rate" in processor else "image"]
    return ["image" if "num_channels" in config or "pretrained_cfg" in config else "text"]
