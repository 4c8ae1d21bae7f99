"""The encoder `pretrained` on real models, on other architectures, and across processes."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.model_selection import cross_val_score

import pretrained_samples as made
from pretrained_samples import TINY, cache_folder, embed, spec  # noqa: F401
from samples import ROOT
from spanfuse import Classifier, Views
from spanfuse.api import SpecError

pytestmark = pytest.mark.slow

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DINO = "facebook/dinov2-small"
WAV2VEC = "facebook/wav2vec2-base-960h"
TOPICS = {
    "animal": "dog cat horse rabbit sheep goat tiger wolf monkey donkey zebra otter",
    "vehicle": "car bus truck tram bicycle tractor van scooter taxi ferry train motorbike",
}
MANUAL = ROOT / "docs" / "pretrained.md"

EMBED = """
import os, signal, sys
from pretrained_samples import embed, reviews
from spanfuse_plugins.pretrained.cache import Cache

write, writes = Cache.write, []

def write_until_killed(cache, vectors):
    writes.append(len(vectors))
    if len(writes) == int(sys.argv[2]):
        cache._database.execute("INSERT OR REPLACE INTO vectors VALUES (?, x'00')", [next(iter(vectors))])
        os.kill(os.getpid(), signal.SIGKILL)
    write(cache, vectors)

Cache.write = write_until_killed
print(embed(sys.argv[1], reviews()[0], batch_size=1).tolist())
print(sum(writes), *{"torch", "transformers"} & set(sys.modules))
"""


def sentences():
    """No noun is in two of them, so only what the model knows can tell the topic."""
    frames = ["I saw a {} today.", "There is a {} in the picture that my neighbour took.", "What a {}!"]
    rows = [
        (frames[at % 3].format(noun), topic)
        for topic, nouns in TOPICS.items()
        for at, noun in enumerate(nouns.split())
    ]
    return pd.DataFrame(rows, columns=["text", "topic"])


def accuracy(model, cells, labels, **settings):
    return cross_val_score(Classifier(spec(model, **settings)), Views(column=cells), labels, cv=3).mean()


def test_texts_match_the_recipe_of_minilm_and_are_learnt():
    import torch
    from transformers import AutoModel, AutoTokenizer

    texts = ["A cat.", "", "Größere Sätze, with 猫 in them.", "Far too long. " * 300, "A dog."]
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
    with torch.no_grad():
        sums = (AutoModel.from_pretrained(MINILM)(**batch)[0] * batch["attention_mask"][..., None]).sum(dim=1)
    assert_allclose(embed(MINILM, texts), (sums / sums.norm(dim=1, keepdim=True)).numpy(), atol=1e-5)
    assert accuracy(MINILM, sentences()["text"], sentences()["topic"]) > 0.9


def test_images_match_the_class_token_of_dinov2_and_are_learnt(tmp_path):
    import torch
    from transformers import AutoImageProcessor, AutoModel

    names, labels = made.shapes(tmp_path, 24)
    images = [Image.open(tmp_path / name).convert("RGB") for name in names[:3]]
    batch = AutoImageProcessor.from_pretrained(DINO, backend="pil")(images, return_tensors="pt")
    with torch.no_grad():
        expected = AutoModel.from_pretrained(DINO)(**batch).last_hidden_state[:, 0].numpy()
    assert_allclose(embed(DINO, names[:3], folder=str(tmp_path)), expected, atol=1e-4)
    assert accuracy(DINO, names, labels, folder=str(tmp_path)) > 0.9


def test_sounds_match_wav2vec2_on_each_alone_and_are_learnt(tmp_path):
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    names, labels = made.sounds(tmp_path, 24)
    model, extractor = AutoModel.from_pretrained(WAV2VEC), AutoFeatureExtractor.from_pretrained(WAV2VEC)
    clips = [soundfile.read(tmp_path / name)[0] for name in names[:4]]
    with torch.no_grad():
        layers = [model(**extractor(clip, sampling_rate=16000, return_tensors="pt"))[0] for clip in clips]
    expected = [layer[0].mean(dim=0).numpy() for layer in layers]
    assert_allclose(embed(WAV2VEC, names[:4], folder=str(tmp_path)), expected, atol=1e-3)
    # The last layer is tuned to spelling, and keeps less of the sound than the earlier ones.
    assert accuracy(WAV2VEC, names, labels, folder=str(tmp_path)) > 0.7
    assert accuracy(WAV2VEC, names, labels, folder=str(tmp_path), layer=4) > 0.9


def test_a_model_from_the_hub_is_pinned_and_then_works_offline(tmp_path):
    def spanfuse(command, **env):
        done = subprocess.run(
            [sys.executable, "-m", "spanfuse", *command.split()],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    sentences().to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "new.csv").write_text("text,topic\nThe lion sleeps.,\nMy lorry needs diesel.,\n")
    (tmp_path / "my.yaml").write_text(json.dumps(spec(MINILM)))
    spanfuse("fit my.yaml rows.csv --target topic --text text -o m")
    assert (tmp_path / "m").stat().st_size < 200_000
    assert re.search(rb"[^0-9a-f][0-9a-f]{40}[^0-9a-f]", (tmp_path / "m").read_bytes())
    assert re.findall("animal|vehicle", spanfuse("predict m new.csv", HF_HUB_OFFLINE="1")) == list(TOPICS)
    spanfuse("fit my.yaml rows.csv --target topic --text text -o m", HF_HUB_OFFLINE="1")


def test_the_python_example_in_the_manual_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1], {})
    assert capsys.readouterr().out.strip() == "['food' 'sport']"


def test_the_spec_and_command_in_the_manual_fuse_all_three(run, tmp_path):
    page = MANUAL.read_text("utf-8")
    (tmp_path / "shop.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    for folder in ("photos", "calls"):
        (tmp_path / folder).mkdir()
    (photos, labels), (calls, _) = made.shapes(tmp_path / "photos", 15), made.sounds(tmp_path / "calls", 15)
    columns = {"review": made.reviews(15)[0], "photo": photos, "call": calls, "returned": labels}
    pd.DataFrame(columns).to_csv("shop.csv", index=False)
    (result,) = json.loads(run(re.search(r"spanfuse (evaluate .*)", page)[1] + " --json").out)
    assert result["mean"] > result["baseline"]["mean"] + 0.2


def test_processes_share_the_cache_and_survive_a_kill(tmp_path):
    model = made.text_model(tmp_path / "bert")

    def start(killed_at=0):
        command = [sys.executable, "-c", EMBED, model, str(killed_at)]
        return subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True)

    with start(killed_at=5) as killed:
        assert killed.wait() < 0
    outputs = [process.communicate()[0].splitlines() for process in [start(), start()]]
    outputs.append(start().communicate()[0].splitlines())
    expected = embed(model, made.reviews()[0], cache=False)
    for vectors, written in outputs:
        assert_allclose(json.loads(vectors), expected, atol=1e-5)
        assert int(written.split()[0]) <= len(expected) - 4
    # With every row in the cache, nothing is embedded and neither library is imported.
    assert outputs[-1][1] == "0"


def test_decoders_and_encoder_decoders_embed_texts(tmp_path):
    import transformers as hf

    gpt = hf.GPT2Config(vocab_size=14, n_embd=16, n_layer=1, n_head=2)
    t5 = hf.T5Config(vocab_size=14, d_model=16, d_ff=16, num_layers=1, num_heads=2)
    for model_class, config in ((hf.GPT2Model, gpt), (hf.T5Model, t5), (hf.T5EncoderModel, t5)):
        folder = made.saved(tmp_path / model_class.__name__, model_class, config, made.tokenizer())
        model = model_class.from_pretrained(folder)
        model = model.encoder if model_class is hf.T5Model else model
        expected = model(made.tokenizer()("good film", return_tensors="pt")["input_ids"])[0][0].mean(dim=0)
        assert_allclose(embed(folder, ["good film", "bad"])[0], expected.detach().numpy(), atol=1e-5)


def test_a_convolutional_network_is_pooled_over_its_pixels(tmp_path):
    import transformers as hf

    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    folder = made.saved(tmp_path / "resnet", hf.ResNetModel, config, made.image_processor())
    paths = [tmp_path / name for name in made.shapes(tmp_path, 3)[0]]
    assert embed(folder, paths).shape == (3, 8)
    assert_allclose(embed(folder, paths), embed(folder, paths, pooling="mean"), atol=1e-5)


def test_clip_must_be_told_its_modality(tmp_path):
    import transformers as hf

    config = hf.CLIPConfig(
        text_config={"vocab_size": 14, "eos_token_id": 3, **TINY},
        vision_config={"image_size": 16, "patch_size": 8, **TINY},
        projection_dim=6,
    )
    folder = made.saved(tmp_path / "clip", hf.CLIPModel, config, made.tokenizer(), made.image_processor())
    with pytest.raises(SpecError, match=r"text and image.*`modality`"):
        embed(folder, ["good"])
    assert embed(folder, ["good", "bad film"], modality="text").shape == (2, 6)
    assert embed(folder, made.shapes(tmp_path, 3)[0], modality="image", folder=str(tmp_path)).shape == (3, 6)


def test_whisper_embeds_sounds_with_its_encoder(tmp_path):
    import transformers as hf

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    config = hf.WhisperConfig(
        d_model=16, **{f"{side}_{key}": sizes[key] for side in ("encoder", "decoder") for key in sizes}
    )
    folder = made.saved(tmp_path / "whisper", hf.WhisperModel, config, hf.WhisperFeatureExtractor())
    assert embed(folder, made.sounds(tmp_path, 2)[0], folder=str(tmp_path)).shape == (2, 16)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    import torch
    from transformers import ViTMAEConfig, ViTMAEModel

    config = ViTMAEConfig(image_size=16, patch_size=4, initializer_range=0.3, **TINY)
    model = made.saved(tmp_path / "mae", ViTMAEModel, config, made.image_processor())
    names, _ = made.shapes(tmp_path, 3)
    images = made.image_processor()([Image.open(tmp_path / name) for name in names], return_tensors="pt")
    with torch.no_grad():
        expected = ViTMAEModel.from_pretrained(model, mask_ratio=0.0)(**images).last_hidden_state[:, 0]
    assert_allclose(embed(model, names, folder=str(tmp_path)), expected, atol=1e-4)


def test_siglips_texts_are_filled_to_full_length(tmp_path):
    import torch
    from transformers import SiglipConfig, SiglipModel

    text = {"vocab_size": 14, "max_position_embeddings": 12, "bos_token_id": 2, "eos_token_id": 3, **TINY}
    config = SiglipConfig(text_config=text, vision_config={"image_size": 16, "patch_size": 4, **TINY})
    folder = made.saved(tmp_path / "siglip", SiglipModel, config, made.tokenizer())
    texts = ["good", "the film was bad"]
    ids = made.tokenizer()(texts, padding="max_length", max_length=12, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        expected = SiglipModel.from_pretrained(folder).get_text_features(ids).pooler_output
    assert_allclose(embed(folder, texts, modality="text"), expected, atol=1e-5)


def test_clap_hears_the_start_of_a_long_sound(tmp_path):
    from transformers import ClapFeatureExtractor

    from spanfuse_plugins.pretrained.checkpoint import Checkpoint
    from spanfuse_plugins.pretrained.inputs import load_preparer
    from spanfuse_plugins.pretrained.recipe import Recipe

    extractor = ClapFeatureExtractor(truncation="rand_trunc", max_length_s=1)
    extractor.save_pretrained(tmp_path)
    sound = made.tone(2, 48_000) * np.linspace(0, 1, 96_000)
    soundfile.write(tmp_path / "s.wav", sound, 48_000, subtype="FLOAT")
    prepare = load_preparer(Checkpoint("clap", "", str(tmp_path)), "audio", None)
    found = prepare(
        (tmp_path / "s.wav").read_bytes(), Recipe("audio", None, "auto", False, None, 30.0, "", False, False)
    )
    expected = extractor(sound[:48_000].astype(np.float32), sampling_rate=48_000, return_tensors="np")
    assert_allclose(found["input_features"], expected["input_features"], atol=1e-3)


def test_a_model_that_draws_at_random_is_refused_and_nothing_is_cached(tmp_path, monkeypatch):
    import torch
    from transformers import BertModel

    folder, texts = made.text_model(tmp_path / "bert"), ["good", "bad"]
    with monkeypatch.context() as patched:
        patched.setattr(BertModel, "eval", torch.nn.Module.train)
        with pytest.raises(SpecError, match="draws at random"):
            embed(folder, texts)
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert_allclose(embed(copy, texts), embed(copy, texts, cache=False), atol=1e-6)


def sentence_model(folder, modules, **settings):
    made.text_model(folder)
    steps = [{"type": f"sentence_transformers.models.{name}", "path": name} for name in modules]
    (folder / "Pooling").mkdir()
    (folder / "Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    (folder / "modules.json").write_text(json.dumps(steps))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    return folder


def test_layers_after_the_pooling_are_not_skipped_unasked(tmp_path):
    folder = sentence_model(tmp_path / "dense", ["Transformer", "Pooling", "Dense"])
    with pytest.raises(SpecError, match="Dense layers"):
        embed(folder, ["good"])
    assert_allclose(
        embed(folder, ["good"], pooling="mean"), embed(made.text_model(tmp_path / "bare"), ["good"])
    )


def test_a_default_prompt_is_used_and_other_prompts_are_named(tmp_path):
    modules, prompts = ["Transformer", "Pooling"], {"query": "the film was "}
    folder = sentence_model(tmp_path / "default", modules, prompts=prompts, default_prompt_name="query")
    with pytest.warns(UserWarning, match="the film was"):
        expected = embed(
            sentence_model(tmp_path / "offered", modules, prompts=prompts), ["the film was good"]
        )
    assert_allclose(embed(folder, ["good"]), expected)


def test_the_backend_auto_counts_the_embedding_of_new_rows(tmp_path, monkeypatch):
    from spanfuse_plugins.hardware.torch_backend import AutoBackend

    (texts, labels), works = made.reviews(), []
    model = Classifier(spec(made.text_model(tmp_path)), backend="auto").fit(texts, labels)
    monkeypatch.setattr(AutoBackend, "suited", lambda self, work: works.append(work) or self)
    model.predict(texts * 30)
    assert max(works) > AutoBackend().gpu_from
