"""Image and sound files, decoded to what models expect."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

# The first layers of a sound model need some samples to give even one frame.
_SHORTEST_SECONDS = 0.1
# Not all of Pillow's: EPS is a program, which it would have Ghostscript run.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM", "ICO", "PCX", "TGA")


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
