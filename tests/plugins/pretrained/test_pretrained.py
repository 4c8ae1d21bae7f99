"""The encoder `pretrained`, on tiny random models in local folders."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from safetensors.numpy import load_file
from sklearn.model_selection import cross_val_score

import pretrained_samples as made
from pretrained_samples import cache_folder, embed, reviews, spec, tone  # noqa: F401
from spanfuse import Classifier, Views, load
from spanfuse.api import DataError, MissingExtraError, ModelFileError, Progress, SpecError
from spanfuse.testing import check_component
from spanfuse_plugins.pretrained.embedding import unpadded_batches
from spanfuse_plugins.pretrained.encoder import Pretrained

TEXTS = ["good", "the film was awful", "", "the film was great"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return made.text_model(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return made.image_model(tmp_path_factory.mktemp("vit"))


@pytest.fixture(scope="module")
def wav2vec(tmp_path_factory):
    return made.audio_model(tmp_path_factory.mktemp("wav2vec"))


@pytest.fixture
def own_bert(bert, tmp_path):
    return shutil.copytree(bert, tmp_path / "bert")


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that goes through a model."""
    from spanfuse_plugins.pretrained.network import Network

    sizes, vectors = [], Network.vectors

    def counted(network, batch, recipe):
        sizes.append(len(batch))
        return vectors(network, batch, recipe)

    monkeypatch.setattr(Network, "vectors", counted)
    return sizes


def last_layers(folder, texts):
    from transformers import BertModel, BertTokenizer

    model, tokenizer = BertModel.from_pretrained(folder), BertTokenizer.from_pretrained(folder)
    return [model(**tokenizer(text, return_tensors="pt"))[0][0].detach().numpy() for text in texts]


def as_sentence_model(folder, pooling):
    steps = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "modules.json": [
            {"type": f"sentence_transformers.models.{step}", "path": steps[step]} for step in steps
        ],
        "sentence_bert_config.json": {"max_seq_length": 4},
        "1_Pooling/config.json": pooling,
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def test_it_keeps_the_contract_of_an_encoder(bert):
    texts, labels = reviews()
    check_component(Pretrained(model=str(bert)), x=Views(text=texts), y=labels)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ("auto", lambda states: states.mean(axis=0)),
        ("max", lambda states: states.max(axis=0)),
        ("first", lambda states: states[0]),
        ("last", lambda states: states[-1]),
    ],
)
def test_a_text_is_pooled_over_its_own_tokens(bert, backend, pooling, pool):
    expected = [pool(states) for states in last_layers(bert, TEXTS)]
    assert_allclose(embed(bert, pd.Series(TEXTS), backend, pooling=pooling), expected, atol=1e-5)


def test_an_earlier_layer_can_be_pooled(bert):
    from transformers import BertModel

    tokens = made.tokenizer()("good film", return_tensors="pt")["input_ids"]
    expected = BertModel.from_pretrained(bert).embeddings(tokens).mean(dim=1).detach().numpy()
    assert_allclose(embed(bert, ["good film"], layer=0), expected, atol=1e-6)
    assert not np.allclose(embed(bert, ["good film"]), expected, atol=1e-5)
    with pytest.raises(SpecError, match="`layer` is 2, and its layers are 0 to 1"):
        embed(bert, ["good film"], layer=2)
    with pytest.raises(SpecError, match="goes with no `layer`"):
        Classifier(spec(bert, layer=0, pooling="pooler")).fit(Views(text=TEXTS), [0, 1, 0, 1])


def test_a_long_text_is_cut_at_the_setting_or_the_limit_of_the_model(bert):
    long = ["good " * 10 + "bad " * 500]
    assert_allclose(embed(bert, long), embed(bert, ["good " * 10]))
    assert_allclose(embed(bert, long, max_tokens=1000), embed(bert, ["good " * 10]))
    assert_allclose(embed(bert, long, max_tokens=4), embed(bert, ["good good"]))


@pytest.mark.parametrize(
    "pooling", [{"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"pooling_mode": "cls"}]
)
def test_a_sentence_model_is_cut_pooled_and_normalised_as_it_says(own_bert, pooling):
    as_sentence_model(own_bert, pooling)
    first = last_layers(own_bert, ["the film"])[0][0]
    assert_allclose(embed(own_bert, ["the film was bad"])[0], first / np.linalg.norm(first), atol=1e-6)
    assert_allclose(embed(own_bert, ["the film was bad"], normalize=False)[0], first, atol=1e-5)


def test_an_unknown_sentence_pooling_must_be_replaced(own_bert):
    as_sentence_model(own_bert, {"pooling_mode": "weightedmean"})
    with pytest.raises(SpecError, match=r"weightedmean.*`pooling`"):
        embed(own_bert, TEXTS)
    assert embed(own_bert, TEXTS, pooling="mean").shape == (4, 16)


def test_images_are_embedded_as_they_look(vit, tmp_path):
    grey = np.random.default_rng(0).integers(0, 256, (20, 30), dtype=np.uint8)
    grey[:5] = 255
    upright, turn = Image.fromarray(grey), Image.Exif()
    turn[ExifTags.Base.Orientation] = 6
    upright.convert("RGB").save(tmp_path / "rgb.png")
    upright.save(tmp_path / "grey.png")
    upright.convert("P").save(tmp_path / "palette.gif")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=turn)
    opaque = (grey < 255).astype(np.uint8)
    Image.fromarray(np.dstack([grey * opaque] * 3 + [255 * opaque])).save(tmp_path / "clear.png")
    Image.new("RGB", (3, 1)).save(tmp_path / "other.png")
    names = ["rgb.png", "grey.png", "palette.gif", "deep.png", "turned.png", tmp_path / "clear.png"]
    *alike, other = embed(vit, [*names, "other.png"], folder=str(tmp_path))
    assert_allclose(alike, [alike[0]] * 6, atol=1e-5)
    assert abs(other - alike[0]).max() > 0.01


def test_weights_that_the_files_lack_are_never_used(vit, tmp_path):
    names, _ = made.shapes(tmp_path, 2)
    settings = {"folder": str(tmp_path)}
    assert_array_equal(embed(vit, names, **settings), embed(vit, names, pooling="first", **settings))
    with pytest.raises(SpecError, match="lack weights, such as pooler"):
        embed(vit, names, pooling="pooler", **settings)


def test_a_sound_does_not_depend_on_its_batch_mates(wav2vec, tmp_path, batches):
    names, _ = made.sounds(tmp_path, 6)
    together = embed(wav2vec, names, folder=str(tmp_path), cache=False)
    assert batches == [2, 2, 2]
    alone = [embed(wav2vec, [name], folder=str(tmp_path), cache=False)[0] for name in names]
    assert_allclose(together, alone, atol=1e-5)


def test_sounds_are_mixed_resampled_and_cut(wav2vec, tmp_path):
    side = tone(0.5, 44100, 1000)
    files = {
        "plain.wav": (tone(0.5), 16000),
        "stereo.flac": (tone(0.5, 44100)[:, None] + np.column_stack([side, -side]), 44100),
        "long.wav": (np.concatenate([tone(0.5), tone(2, pitch=1000)]), 16000),
        "other.wav": (side, 44100),
        "click.wav": (tone(0.001), 16000),
    }
    for name, (samples, rate) in files.items():
        soundfile.write(tmp_path / name, samples, rate)
    features = embed(wav2vec, list(files), folder=str(tmp_path), max_seconds=0.5)
    _, stereo, long, other, click = np.linalg.norm(features - features[0], axis=1)
    assert long < 1e-5
    assert stereo < other / 20
    assert np.isfinite(click)


def test_waiting_inputs_are_bounded_in_number_and_size():
    keyed = [(at, {"values": np.zeros((1, length))}) for at, length in enumerate([1, 2, 1, 1, 9, 2])]
    assert [list(batch) for batch in unpadded_batches(keyed, 2, 10)] == [[0, 2], [1], [3], [4], [5]]


@pytest.mark.parametrize(
    ("model", "cell", "message"),
    [
        ("bert", None, "None in the view 'column': the cell is missing"),
        ("bert", pd.NA, "<NA> in the view 'column': the cell is missing"),
        ("bert", 3, "3 in the view 'column': it is of type int, and should be a text"),
        ("vit", np.nan, "nan in the view 'column': the cell is missing"),
        ("vit", "", "'' in the view 'column': the cell is missing"),
        ("vit", "gone.png", r"'gone.png' in the view 'column': there is no image file /.*gone.png.*`folder`"),
        ("vit", "cache", "'cache' in the view 'column': .* Is a directory"),
        ("vit", "a long text " * 99, "a long text.* in the view 'column': .* name too long"),
        ("vit", "0.wav", "'0.wav' in the view 'column': it is not an image"),
        ("vit", "cut.png", "'cut.png' in the view 'column': .*truncated"),
        ("vit", "floats.tiff", "'floats.tiff' in the view 'column': its 32-bit pixels"),
        ("wav2vec", "0.png", "'0.png' in the view 'column': .*cannot read it as sound"),
        ("wav2vec", "empty.wav", "'empty.wav' in the view 'column': it has no samples"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_cell_is_named_with_its_view_and_cause(model, cell, message, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made.shapes(tmp_path, 1)
    made.sounds(tmp_path, 1)
    Path("cache").mkdir()
    Path("cut.png").write_bytes(Path("0.png").read_bytes()[:200])
    Image.new("F", (4, 4)).save("floats.tiff")
    soundfile.write("empty.wav", np.zeros(0), 16000)
    with pytest.raises(DataError, match=message):
        embed(request.getfixturevalue(model), np.array([cell], dtype=object))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "line 1"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_text("no weights"), "header"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "vocabulary"),
    ],
)
def test_a_damaged_model_is_named(own_bert, damage, message):
    damage(own_bert)
    with pytest.raises(SpecError, match=f"cannot load the model '{own_bert}': .*{message}"):
        embed(own_bert, TEXTS)


def test_a_modality_that_the_model_lacks_is_refused(bert, tmp_path):
    with pytest.raises(SpecError, match="it reads text, and `modality` is image"):
        embed(bert, made.shapes(tmp_path, 1)[0], modality="image", folder=str(tmp_path))


def test_code_that_a_model_names_is_not_run(own_bert):
    config = json.loads((own_bert / "config.json").read_text())
    (own_bert / "config.json").write_text(json.dumps(config | {"attn_implementation": "flash_attention_2"}))
    assert embed(own_bert, TEXTS).shape == (4, 16)
    custom = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (own_bert / "config.json").write_text(json.dumps(config | custom))
    (own_bert / "own.py").write_text(f"open({str(own_bert / 'ran')!r}, 'w').close()")
    with pytest.raises(SpecError, match="runs no code"):
        embed(own_bert, TEXTS)
    assert not (own_bert / "ran").exists()


def test_the_command_line_says_that_a_model_is_unreachable(run, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    Path("my.yaml").write_text(json.dumps(spec("nobody/nothing")))
    said = run("fit my.yaml table.csv --target kind --text a -o m", status=2).err
    assert "error: The encoder 'pretrained' cannot load the model 'nobody/nothing': it is no folder" in said


def test_without_the_extra_the_error_says_what_to_install(bert, monkeypatch):
    texts, labels = reviews()
    model = Classifier(spec(bert)).fit(Views(text=texts), labels)
    monkeypatch.setitem(sys.modules, "transformers", None)
    for use in (lambda: embed(bert, TEXTS), lambda: model.predict(Views(text=texts))):
        with pytest.raises(MissingExtraError, match=r'transformers.*pip install "spanfuse\[pretrained\]"'):
            use()


def test_folds_embed_each_row_once_with_one_loaded_model(own_bert, batches):
    from spanfuse_plugins.pretrained.network import load_network

    (texts, labels), loads = reviews(), load_network.cache_info().misses
    model = Classifier(spec(own_bert, batch_size=4))
    assert cross_val_score(model, Views(text=texts * 2), np.tile(labels, 2), cv=3).mean() > 0.9
    assert (sum(batches), max(batches)) == (len(texts), 4)
    assert load_network.cache_info().misses == loads + 1


def test_progress_counts_the_rows_that_are_new(bert):
    steps = []

    class Counting(Progress):
        @contextmanager
        def task(self, label, total=None):
            yield lambda: steps.append((label, total))

    texts, labels = reviews()
    embed(bert, texts[:6])
    Classifier(spec(bert), {"calibrate": False}, verbose=Counting()).fit(Views(text=texts), labels)
    assert steps.count(("embedding text", 30)) == 30


def test_the_cache_goes_by_the_content_of_a_file(vit, tmp_path, batches):
    paths = [tmp_path / name for name in made.shapes(tmp_path, 2)[0]]
    before = embed(vit, paths)
    shutil.copy2(paths[1], paths[0])
    assert_array_equal(embed(vit, paths), before[[1, 1]])
    assert batches == [2]


def test_the_cache_goes_by_the_content_of_the_model_and_by_the_settings(bert, own_bert, batches):
    before = embed(bert, ["good"])
    assert_array_equal(embed(own_bert, ["good"], batch_size=1), before)
    assert batches == [1]
    assert not np.allclose(embed(own_bert, ["good"], pooling="first"), before)
    made.text_model(own_bert, seed=1)
    assert not np.allclose(embed(own_bert, ["good"]), before)


def test_the_cache_can_be_switched_off_and_says_when_it_is_damaged(bert, tmp_path, batches):
    embed(bert, ["good"], cache=False)
    assert not (tmp_path / "cache").exists()
    embed(bert, ["good"])
    (file,) = (tmp_path / "cache").rglob("*.sqlite")
    file.write_text("no database" * 100)
    with pytest.raises(SpecError, match=f"cache {file}.*Delete the file"):
        embed(bert, ["good"])
    embed(bert, ["good"], cache=False)
    assert batches == [1, 1, 1]


def test_a_model_file_has_no_weights_and_notices_a_changed_model(own_bert, tmp_path, monkeypatch):
    texts, labels = reviews()
    views = Views(text=texts)
    monkeypatch.chdir(tmp_path)
    model = Classifier(spec("bert")).fit(views[:6], labels[:6])
    model.save(tmp_path / "m")
    assert model.report_["pretrained:text"]["modality"] == "text"
    kept = sum(array.size for array in load_file(tmp_path / "m").values())
    assert kept < sum(array.size for array in load_file(own_bert / "model.safetensors").values()) / 4

    monkeypatch.chdir(own_bert)
    (own_bert / "README.md").write_text("Notes change nothing.")
    assert_array_equal(load(tmp_path / "m").predict_proba(views), model.predict_proba(views))
    moved = shutil.copytree(own_bert, tmp_path / "moved" / "bert")
    made.text_model(own_bert, seed=1)
    with pytest.raises(ModelFileError, match="has changed since the fit"):
        load(tmp_path / "m").predict(views)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(own_bert)
    with pytest.raises(ModelFileError, match="is gone since the fit"):
        load(tmp_path / "m").predict(views)
    monkeypatch.chdir(moved.parent)
    assert load(tmp_path / "m").predict(views).shape == labels.shape


def test_the_command_line_fuses_texts_images_and_a_table(bert, vit, run, tmp_path):
    texts, labels = reviews(18)
    columns = {"review": texts, "photo": made.shapes(tmp_path, 18)[0], "price": labels + 0.5}
    pd.DataFrame(columns | {"mood": np.array(["up", "down"])[labels]}).to_csv("rows.csv", index=False)
    encoders = [
        {"use": "pretrained", "model": str(bert), "views": "review"},
        {"use": "pretrained", "model": str(vit), "views": "photo"},
    ]
    written = {"extends": "askf", "encoders": [*encoders, "standardize", "kernel-spectrum"]}
    Path("my.yaml").write_text(json.dumps(written))
    run("fit my.yaml rows.csv --target mood --text review,photo -o m")
    run("predict m rows.csv -o predicted.csv")
    assert list(pd.read_csv("predicted.csv")["prediction"]) == ["up", "down"] * 9
    assert {"pretrained:review", "pretrained:photo"} <= set(load("m").report_)


def test_file_names_under_a_text_model_are_warned_of(own_bert):
    with pytest.warns(UserWarning, match="names of image or sound files"):
        Classifier(spec(str(own_bert))).fit(["a.jpg", "b.png", "c.wav", "d.JPG"], [0, 0, 1, 1])
