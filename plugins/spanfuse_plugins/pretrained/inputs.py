"""One text, image or sound, decoded to the arrays that a model takes. An item never meets another here."""

import io
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from transformers import AutoFeatureExtractor, AutoImageProcessor, AutoTokenizer

from spanfuse_plugins.pretrained.checkpoint import Checkpoint
from spanfuse_plugins.pretrained.recipe import Modality, Recipe, modalities

Inputs = Mapping[str, NDArray[Any]]
"""A batch of one."""
Preparer = Callable[[bytes, Recipe], Inputs]

# A tokenizer without a limit states a huge one.
_NO_LIMIT, _DEFAULT_TOKENS = 10**9, 512
# The first layers of a sound model need some samples to give even one frame.
_SHORTEST_SECONDS = 0.1
# Not all of Pillow's: EPS is a program, which it would have Ghostscript run.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM", "ICO", "PCX", "TGA")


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
        text = text.lower() if recipe.lower_case else text
        ids = tokenizer(text, truncation=True, max_length=length)["input_ids"]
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
        window = getattr(extractor, "nb_max_samples", None)
        samples = decoded_sound(content, rate, recipe.max_seconds)[:window]
        return dict(extractor(samples, sampling_rate=rate, return_tensors="np"))

    return prepare


def decoded_image(content: bytes) -> Image.Image:
    """Upright and in RGB, with white behind what is transparent."""
    Image.init()
    try:
        formats = [one for one in _FORMATS if one in Image.OPEN]
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=formats))
    except UnidentifiedImageError:
        raise ValueError(f"it is not an image in a format that it takes: {', '.join(formats)}") from None
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no fixed range. Save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def decoded_sound(content: bytes, rate: int, max_seconds: float) -> NDArray[np.float32]:
    """Its start, in mono, at `rate` samples a second."""
    import soundfile
    from scipy.signal import resample_poly

    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            own_rate = file.samplerate
            channels = file.read(math.ceil(max_seconds * own_rate), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"libsndfile cannot read it as sound. {error.error_string}") from None
    if not len(channels) or not np.isfinite(channels).all():
        raise ValueError("it has no samples, or some that are not finite")
    samples = resample_poly(channels.mean(axis=1), rate, own_rate)
    return np.pad(samples, (0, max(0, round(_SHORTEST_SECONDS * rate) - len(samples))))
