"""Generated texts, images and sounds, and tiny random models, for the encoder `pretrained`."""

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageDraw

from samples import target
from spanfuse import Views
from spanfuse.api import Context
from spanfuse.specs.build import load_backend
from spanfuse_plugins.pretrained.encoder import Pretrained

WORDS = ["good", "fine", "great", "bad", "poor", "awful", "the", "film", "was"]
FORMANTS = [(730, 1090, 2440), (270, 2290, 3010)]
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Keeps every test that imports it away from the user's own cache."""
    monkeypatch.setenv("SPANFUSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def embed(model, cells, backend="numpy", **settings):
    ctx = Context(load_backend(backend))
    labels = target(np.zeros(len(cells), int))
    _, encoded = Pretrained(model=str(model), **settings).fit(Views(column=cells), labels, ctx)
    return ctx.backend.to_numpy(encoded["column"].dense())


def spec(model, **settings):
    encoder = {"use": "pretrained", "model": str(model), **settings}
    return {"extends": "svc", "encoders": [encoder, "standardize"]}


def reviews(n_rows=36):
    """All different, and of several lengths."""
    labels = np.arange(n_rows) % 2
    texts = [
        " ".join([WORDS[6 + at // 6 % 3], *[WORDS[3 * label + at // 2 % 3]] * (3 + at // 18)])
        for at, label in enumerate(labels)
    ]
    return texts, labels


def shapes(folder, n_rows):
    """Discs and triangles, of any colour, size and place."""
    rng, labels, names = np.random.default_rng(0), np.arange(n_rows) % 2, []
    for at, label in enumerate(labels):
        image = Image.new("RGB", tuple(rng.integers(90, 120, 2).tolist()), "white")
        circle = (*rng.integers(35, 55, 2).tolist(), int(rng.integers(18, 30)))
        colour = tuple(rng.integers(0, 180, 3).tolist())
        ImageDraw.Draw(image).regular_polygon(circle, 3 if label else 60, int(rng.integers(120)), colour)
        names.append(f"{at}.png")
        image.save(folder / names[-1])
    return names, labels


def tone(seconds, rate=16000, pitch=440.0):
    return 0.3 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)


def sounds(folder, n_rows):
    """The vowels "ah" and "ee" at any pitch, of three lengths."""
    rng, labels, names = np.random.default_rng(0), np.arange(n_rows) % 2, []
    for at, label in enumerate(labels):
        harmonics = rng.uniform(100, 160) * np.arange(1, 30)
        gains = sum(1 / (1 + ((harmonics - formant) / 80) ** 2) for formant in FORMANTS[label])
        vowel = gains @ np.array([tone([0.4, 0.5, 0.7][at % 3], pitch=pitch) for pitch in harmonics])
        names.append(f"{at}.wav")
        samples = vowel * np.hanning(len(vowel)) / 2 + rng.normal(0, 0.002, len(vowel))
        soundfile.write(folder / names[-1], samples, 16000)
    return names, labels


def saved(folder, model_class, config, *others, seed=0):
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for part in (model_class(config), *others):
            part.save_pretrained(folder)
    return folder


def tokenizer():
    from transformers import BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return BertTokenizer(vocab={token: at for at, token in enumerate(tokens)})


def image_processor():
    from transformers import ViTImageProcessorPil

    return ViTImageProcessorPil(size={"height": 16, "width": 16})


def text_model(folder, seed=0):
    from transformers import BertConfig, BertModel

    config = BertConfig(vocab_size=14, max_position_embeddings=12, **TINY)
    return saved(folder, BertModel, config, tokenizer(), seed=seed)


def image_model(folder):
    """A classifier, whose files lack the pooler of the bare model."""
    from transformers import ViTConfig, ViTForImageClassification

    config = ViTConfig(image_size=16, patch_size=8, **TINY)
    return saved(folder, ViTForImageClassification, config, image_processor())


def audio_model(folder):
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2Model

    layers = {"conv_dim": (8, 8), "conv_stride": (10, 8), "conv_kernel": (40, 16)}
    config = Wav2Vec2Config(num_conv_pos_embeddings=4, num_conv_pos_embedding_groups=2, **layers, **TINY)
    return saved(folder, Wav2Vec2Model, config, Wav2Vec2FeatureExtractor())
