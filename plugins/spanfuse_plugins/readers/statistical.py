"""The files of SPSS and Stata."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.api import File, Reader
from spanfuse_plugins.readers.extra import library


class Spss(Reader):
    """SPSS files, by pyreadstat. Labels replace codes, and user-defined missing values are gaps."""

    name: ClassVar[str] = "spss"
    suffixes: ClassVar[tuple[str, ...]] = (".sav", ".zsav")

    def recognises(self, file: File) -> bool:
        return file.content.startswith((b"$FL2", b"$FL3"))

    def read(self, file: File) -> Mapping[str, Any]:
        return {"": _labelled(library("pyreadstat", "SPSS").read_sav, file)}


class Stata(Reader):
    """Stata files, by pyreadstat. Labels replace codes, and `.a` to `.z` are gaps."""

    name: ClassVar[str] = "stata"
    suffixes: ClassVar[tuple[str, ...]] = (".dta",)

    def recognises(self, file: File) -> bool:
        # Old releases have no mark, and text files have this ending too.
        return file.content.startswith(b"<stata_dta>") or (
            super().recognises(file) and b"\0" in file.content[:10]
        )

    def read(self, file: File) -> Mapping[str, Any]:
        return {"": _labelled(library("pyreadstat", "Stata").read_dta, file)}


def _labelled(read: Any, file: File) -> Any:
    frame, about = read(io.BytesIO(file.content), encoding=file.encoding)
    for name, labels in about.variable_value_labels.items():
        present = set(frame[name].dropna()) - {""}
        own = {code: label for code, label in labels.items() if code in present}
        if present == set(own) and len(set(own.values())) == len(own):
            frame[name] = frame[name].map(own).astype("category")
        elif own:
            code, label = next(iter(own.items()))
            file.assume(
                f"{name!r} keeps its codes, since not each has a label of its own. "
                f"{code!r} is {label!r} (--missing)"
            )
    return frame
