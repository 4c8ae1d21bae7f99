"""The settings of the encoder `pretrained`."""

import mimetypes
from pathlib import PurePath
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spanfuse.api import Context, Encoder, Map, Objects, Target, Views, warn
from spanfuse_plugins.pretrained.checkpoint import Checkpoint, loading
from spanfuse_plugins.pretrained.embedding import WORK_PER_ROW, Embedding, require_extra
from spanfuse_plugins.pretrained.recipe import (
    Modality,
    Pooling,
    Recipe,
    modalities,
    needs_padding,
    sentence_modules,
    sentence_pooling,
    sentence_prompt,
)


class Pretrained(Encoder):
    """Texts, image files or sound files to a table, by a pretrained model (the extra `pretrained`)."""

    name: ClassVar[str] = "pretrained"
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
        prompt = sentence_prompt(checkpoint) if is_text else ""
        is_as_trained = self.pooling == "auto" and self.layer is None
        return Recipe(
            modality,
            self.layer,
            sentence_pooling(checkpoint, bool(prompt)) if is_as_trained else self.pooling,
            "Normalize" in sentence_modules(checkpoint) if self.normalize == "auto" else self.normalize,
            (self.max_tokens or sentences.get("max_seq_length")) if is_text else None,
            self.max_seconds if modality == "audio" else None,
            prompt,
            bool(sentences.get("do_lower_case")),
            is_text and needs_padding(checkpoint),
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
