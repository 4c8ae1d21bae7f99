"""Weka's files."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import DataError, File, Reader

_RELATION = re.compile(rb"^\s*@relation\s", re.IGNORECASE | re.MULTILINE)
# A quoted text, a brace, a comment, a bare word, or nothing between two commas.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}]+|(?<=,)(?=\s*,)""")


class Arff(Reader):
    """ARFF, dense or sparse. Nominal attributes are categories even if they are numbers."""

    name: ClassVar[str] = "arff"
    suffixes: ClassVar[tuple[str, ...]] = (".arff",)

    def recognises(self, file: File) -> bool:
        return super().recognises(file) or bool(_RELATION.search(file.content[:20_000]))

    def read(self, file: File) -> Mapping[str, Any]:
        names, rows = list[str](), list[list[str | None]]()
        labels: list[list[Any]] = []
        for number, line in enumerate(file.text().splitlines(), 1):
            words = [word for word in _TOKEN.findall(line) if word[:1] != "%"]
            if words and words[0].lower() == "@attribute":
                names.append(str(_value(words[1])))
                labels.append([_value(word) for word in words[3:-1]] if words[2] == "{" else [])
            elif words and words[0][0] != "@" and names and not file.skips(number):
                if words[-3:-2] == ["{"] and len(words) > 3:
                    file.assume("the rows' weights are left out")
                    del words[-3:]
                row = [_value(word) for word in words]
                if words[0] == "{":
                    given = dict(zip(map(int, words[1:-1:2]), row[2:-1:2], strict=True))
                    row = [given.pop(at, own[0] if own else "0") for at, own in enumerate(labels)] + [
                        *given.values()
                    ]
                if len(row) != len(names) or any(
                    v and own and v not in own for v, own in zip(row, labels, strict=True)
                ):
                    raise DataError(f"line {number} does not fit the {len(names)} attributes declared")
                rows.append(row)
        nominal = {name: "category" for name, own in zip(names, labels, strict=True) if own}
        return {"": pd.DataFrame(rows, columns=names).astype(nominal)}


def _value(word: str) -> str | None:
    if word[:1] in ("'", '"'):
        return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), word[1:-1])
    return None if word in ("?", "") else word
