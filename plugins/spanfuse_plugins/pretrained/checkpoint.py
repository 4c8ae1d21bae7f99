"""Which model is meant: a commit of a model on the hub, or the content of a local folder."""

import hashlib
import json
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from spanfuse.api import Fitted, ModelFileError, SpecError

_LONGEST_CAUSE = 500
_SETTINGS_FILES = ["*config.json", "config_sentence_transformers.json", "modules.json"]
# Weights, settings and vocabularies, and not the notes or training logs beside them.
_MODEL_SUFFIXES = {".bin", ".codes", ".json", ".model", ".safetensors", ".spm", ".tiktoken", ".txt"}


@dataclass(frozen=True)
class Checkpoint(Fitted):
    """All that a model file keeps of a pretrained model."""

    name: str
    revision: str
    """The commit on the hub, or the checksum of the folder."""
    folder: str | None = None
    """The absolute path of a local model."""

    @classmethod
    def find(cls, name: str, revision: str | None) -> Self:
        folder = Path(name).expanduser()
        with loading(name):
            if not folder.is_dir():
                return cls(name, _hub_settings(name, revision).name)
            if revision is not None:
                raise ValueError("a folder has no `revision`")
            if not (folder / "config.json").is_file():
                raise ValueError("the folder has no config.json")
            return cls(name, _checksum(folder), str(folder.resolve()))

    def verified(self) -> Self:
        """The same model as it is found now. A relative path may have moved with the working directory."""
        if self.folder is None:
            return self
        folders = [place for place in (Path(self.folder), Path(self.name).expanduser()) if place.is_dir()]
        for folder in folders:
            if _checksum(folder) == self.revision:
                return replace(self, folder=str(folder.resolve()))
        raise ModelFileError(
            f"The pretrained model in {self.folder} {'has changed' if folders else 'is gone'} since the fit. "
            "Put it back as it was, or fit again."
        )

    def settings(self, file: str) -> Any:
        """The content of one of the model's JSON files, which is empty if it has no such file."""
        path = Path(self.folder or _hub_settings(self.name, self.revision)) / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def load(self, auto_class: Any, **options: object) -> Any:
        revision = None if self.folder else self.revision
        return auto_class.from_pretrained(
            self.folder or self.name, revision=revision, trust_remote_code=False, **options
        )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """The hub's client, transformers and the parsers under them have no error type in common."""
    try:
        yield
    except Exception as error:
        raise SpecError(f"The encoder 'pretrained' cannot load the model {name!r}: {cause(error)}") from error


def cause(error: Exception) -> str:
    """A library's message as one line, without the hundreds of architectures that some go on to list."""
    message = textwrap.shorten(str(error), _LONGEST_CAUSE, placeholder=" [...]") or type(error).__name__
    return message.rstrip(".") + "."


@cache
def _hub_settings(name: str, revision: str | None) -> Path:
    """The folder of the model's small files, which is named after the commit. The weights can wait."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class HiddenBar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=_SETTINGS_FILES, tqdm_class=HiddenBar)
        )
    except Exception as error:
        raise OSError(f"it is no folder, and the Hugging Face Hub did not give it. {cause(error)}") from error


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_SUFFIXES and path.is_file():
            status = path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            digest.update(path.name.encode() + _file_checksum(path.resolve(), stamp))
    return digest.hexdigest()


@cache
def _file_checksum(path: Path, stamp: tuple[int, ...]) -> bytes:
    """Weights are large, so a process reads them again only when the `stamp` has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
