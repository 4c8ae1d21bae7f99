"""Weka's files."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import DataError, File, Reader

# A quoted text, a brace, a comment, a bare word, or nothing between two commas.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}]+|(?<=,)(?=\s*,)""")


class Arff(Reader):
    """ARFF, dense or sparse. Nominal attributes are categories even if they are numbers."""

    name: ClassVar[str] = "arff"
    suffixes: ClassVar[tuple[str, ...]] = (".arff",)

    def recognises(self, file: File) -> bool:
        return super().recognises(file) or bool(re.search(rb"(?im)^\s*@relation\s", file.content[:20_000]))

    def read(self, file: File) -> Mapping[str, Any]:
        zeros, rows = dict[str, Any](), []  # what a sparse row leaves out is 0, or the first category
        for number, line in enumerate(file.text().splitlines(), 1):
            words = [word for word in _TOKEN.findall(line) if word[:1] != "%"] or ["@"]
            if words[0].lower() == "@attribute":
                zeros[_value(words[1])] = _value(words[3]) if words[2] == "{" else 0
            elif words[0][:1] != "@" and zeros:
                if words[1:][-3:-2] == ["{"]:
                    file.assume("the rows' weights are left out")
                    del words[-3:]
                row = dict(enumerate(zeros.values() if words[0] == "{" else map(_value, words)))
                if words[0] == "{":
                    row.update(zip(map(int, words[1:-1:2]), map(_value, words[2:-1:2]), strict=True))
                if len(row) != len(zeros):
                    raise DataError(f"line {number} does not fit the {len(zeros)} attributes declared")
                rows.append(list(row.values()))
        frame = pd.DataFrame(rows, columns=list(zeros))
        return {"": frame.astype({name: "category" for name, zero in zeros.items() if zero != 0})}


def _value(word: str) -> str:
    return re.sub(r"\\([\\'\"%])", r"\1", word[1:-1]) if word[:1] in ("'", '"') else word
