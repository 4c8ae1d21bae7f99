"""The settings of the encoder `pretrained`. Those left at `auto` come from the model's own files."""

import mimetypes
from pathlib import PurePath
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spanfuse.api import Context, Encoder, Map, Objects, Target, Views, warn
from spanfuse_plugins.pretrained.checkpoint import Checkpoint, loading
from spanfuse_plugins.pretrained.embedding import WORK_PER_ROW, Embedding, require_extra
from spanfuse_plugins.pretrained.recipe import Modality, Pooling, Recipe, modalities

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


class Pretrained(Encoder):
    """Texts, image files or sound files to a table, by a pretrained model (the extra `pretrained`)."""

    name: ClassVar[str] = "pretrained"
    ignores_targets: ClassVar[bool] = True
    accepts: ClassVar[frozenset[str]] = frozenset({"sequence"})
    needs_view: ClassVar[bool] = True
    only_rescales: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("batch_size",)

    model: str = Field(min_length=1)
    """The name of a transformers model on the Hugging Face Hub, or a local folder."""
    revision: str | None = None
    """A branch, tag or commit on the hub. By default, the newest."""
    modality: Literal["auto", Modality] = "auto"
    """Whether the cells are texts, paths of images or paths of sounds. `auto` asks the model's files."""
    folder: str = "."
    """Where relative paths start."""
    layer: int | None = None
    """The hidden layer to pool, with 0 for the input's embedding. By default, the model's output."""
    pooling: Pooling = "auto"
    """How the layer becomes one vector. `auto` is what the model was trained with, or else the mean."""
    normalize: bool | Literal["auto"] = "auto"
    """Whether to scale each vector to length 1. `auto` does if a sentence-transformers model says so."""
    max_tokens: int | None = Field(default=None, ge=4)
    """Where a text is cut. By default, and at most, at the model's own limit."""
    max_seconds: PositiveFloat = 30.0
    """Where a sound is cut."""
    batch_size: PositiveInt = 32
    """The most rows that go through the model at once."""
    cache: bool = True
    """Whether to keep the vectors on disk, in the user's cache folder or in `SPANFUSE_CACHE`."""

    @model_validator(mode="after")
    def _pooler_reads_the_output(self) -> Self:
        if self.pooling == "pooler" and self.layer is not None:
            raise ValueError("the model's pooler reads its output, so it goes with no `layer`")
        return self

    def work(self, n_rows: int, n_columns: int) -> float:
        return n_rows * WORK_PER_ROW

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        require_extra()
        checkpoint = Checkpoint.find(self.model, self.revision)
        with loading(self.model):
            recipe = self._recipe(checkpoint)
        for name, view in x.items():
            if recipe.modality == "text" and isinstance(view, Objects) and all(map(_is_media, view.items)):
                warn(
                    f"The view {name!r} holds names of image or sound files, which {self.model!r} reads as "
                    "texts. Give each `pretrained` encoder its `views`.",
                    UserWarning,
                )
        fitted = Embedding(checkpoint, recipe, tuple(x.forms), self.folder, self.batch_size, self.cache)
        return fitted, fitted.embedded(x, ctx.backend, ctx.progress)

    def _recipe(self, checkpoint: Checkpoint) -> Recipe:
        modality = self._modality(checkpoint)
        is_text, sentences = modality == "text", checkpoint.settings("sentence_bert_config.json")
        prompt = _read_sentence_prompt(checkpoint) if is_text else ""
        is_as_trained = self.pooling == "auto" and self.layer is None
        return Recipe(
            modality,
            self.layer,
            _read_sentence_pooling(checkpoint, bool(prompt)) if is_as_trained else self.pooling,
            "Normalize" in _sentence_modules(checkpoint) if self.normalize == "auto" else self.normalize,
            (self.max_tokens or sentences.get("max_seq_length")) if is_text else None,
            self.max_seconds if modality == "audio" else None,
            prompt,
            bool(sentences.get("do_lower_case")),
            is_text and _needs_padding(checkpoint),
        )

    def _modality(self, checkpoint: Checkpoint) -> Modality:
        if self.modality != "auto":
            return self.modality
        found = modalities(checkpoint)
        if len(found) > 1:
            raise ValueError(f"it reads {' and '.join(found)}. Say which the view holds with `modality`")
        return found[0]


def _is_media(cell: object) -> bool:
    return (mimetypes.guess_type(f"file{PurePath(str(cell)).suffix}")[0] or "").startswith(("image", "audio"))


def _sentence_modules(checkpoint: Checkpoint) -> dict[str, str]:
    """Return the folder of each step of a sentence-transformers model, by the name of its class."""
    return {step["type"].rpartition(".")[2]: step["path"] for step in checkpoint.settings("modules.json")}


def _read_sentence_prompt(checkpoint: Checkpoint) -> str:
    """Return the prompt that sentence-transformers uses unasked."""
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


def _needs_padding(checkpoint: Checkpoint) -> bool:
    """SigLIP's text tower reads its last position, and was trained on texts filled to full length."""
    return str(checkpoint.settings("config.json").get("model_type")).startswith("siglip")


def _read_sentence_pooling(checkpoint: Checkpoint, has_prompt: bool) -> Pooling:
    """Return the pooling of a sentence-transformers model, and `auto` for any other."""
    modules = _sentence_modules(checkpoint)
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
    flags = [flag for flag, is_on in config.items() if flag.startswith("pooling_mode_") and is_on]
    given = config.get("pooling_mode") or flags
    modes = [given] if isinstance(given, str) else given
    if len(modes) != 1 or modes[0] not in _SENTENCE_POOLINGS:
        raise ValueError(f"it pools by {modes}, which the encoder cannot. Choose a `pooling`")
    return _SENTENCE_POOLINGS[modes[0]]
