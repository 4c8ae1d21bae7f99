"""How a model is run, and what its own files say about that. Reading them needs no transformers."""

from dataclasses import dataclass
from typing import Literal

from spanfuse.api import Fitted, warn
from spanfuse_plugins.pretrained.checkpoint import Checkpoint

Modality = Literal["text", "image", "audio"]
Pooling = Literal["auto", "mean", "max", "first", "last", "pooler"]

_TOWERS: dict[Modality, str] = {"text": "text_config", "image": "vision_config", "audio": "audio_config"}
# sentence-transformers writes a mode's name since its version 5.4, and before that a flag for each mode.
_SENTENCE_POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "max": "max",
    "cls": "first",
    "lasttoken": "last",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_cls_token": "first",
    "pooling_mode_lasttoken": "last",
}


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


def sentence_modules(checkpoint: Checkpoint) -> dict[str, str]:
    """The folder of each step of a sentence-transformers model, by the name of its class."""
    return {step["type"].rpartition(".")[2]: step["path"] for step in checkpoint.settings("modules.json")}


def sentence_prompt(checkpoint: Checkpoint) -> str:
    """The one that sentence-transformers uses unasked."""
    config = checkpoint.settings("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    default = str(prompts.get(config.get("default_prompt_name"), ""))
    if not default and (offered := {name: prompt for name, prompt in prompts.items() if prompt}):
        warn(
            f"The model {checkpoint.name!r} was trained with the prompts {offered}, and names none as its "
            "default, so none is used. If one suits your texts, put it before each of them.",
            UserWarning,
        )
    return default


def needs_padding(checkpoint: Checkpoint) -> bool:
    """SigLIP's text tower reads its last position, and was trained on texts filled to full length."""
    return str(checkpoint.settings("config.json").get("model_type")).startswith("siglip")


def sentence_pooling(checkpoint: Checkpoint, has_prompt: bool) -> Pooling:
    """That of a sentence-transformers model, and `auto` for any other."""
    modules = sentence_modules(checkpoint)
    if unknown := sorted(modules.keys() - {"Transformer", "Pooling", "Normalize"}):
        raise ValueError(
            f"its vectors come from {' and '.join(unknown)} layers, which the encoder does not run. Embed "
            "the texts with sentence-transformers and pass the table, or set a `pooling` to take the "
            "transformer's own output"
        )
    if "Pooling" not in modules:
        return "auto"
    config = checkpoint.settings(f"{modules['Pooling']}/config.json")
    if has_prompt and not config.get("include_prompt", True):
        raise ValueError("it pools without its prompt, which the encoder cannot. Choose a `pooling`")
    given = config.get("pooling_mode") or [
        flag for flag, is_on in config.items() if flag.startswith("pooling_mode_") and is_on
    ]
    modes = [given] if isinstance(given, str) else given
    if len(modes) != 1 or modes[0] not in _SENTENCE_POOLINGS:
        raise ValueError(f"it pools by {modes}, which the encoder cannot. Choose a `pooling`")
    return _SENTENCE_POOLINGS[modes[0]]
