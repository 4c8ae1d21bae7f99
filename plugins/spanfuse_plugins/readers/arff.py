"""Weka's files."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import DataError, File, Reader

# A quoted text, a brace, a comment, a bare word, or nothing between two commas.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}]+|(?<=,)(?=\s*,)""")


class Arff(Reader):
    """ARFF, dense or sparse. Nominal attributes are categories even if they are numbers."""

    name: ClassVar[str] = "arff"
    suffixes: ClassVar[tuple[str, ...]] = (".arff",)
    signature: ClassVar[bytes] = rb"(?i)(.*\n)*[ \t]*@relation\s"

    def read(self, file: File) -> Mapping[str, Any]:
        names, zeros, rows = [], list[Any](), []  # what a sparse row leaves out is 0, or the first category
        lines = enumerate(re.split(r"\r\n?|\n", file.text()), 1)
        filled = (
            (at, words)
            for at, line in lines
            if (words := [one for one in _TOKEN.findall(line) if one[:1] != "%"])
        )
        for _, words in takewhile(lambda line: line[1][0].lower() != "@data", filled):
            if words[0].lower() == "@attribute":
                if words[2].lower() == "relational":
                    raise DataError(f"the attribute {words[1]} is relational. Flatten it in Weka")
                names.append(_value(words[1]))
                zeros.append(_value(words[3]) if words[2] == "{" else 0)
        for number, words in filled:
            if words[1:][-3:-2] == ["{"]:
                file.assume("the rows' weights are left out")
                del words[-3:]
            row = dict(enumerate(zeros if words[0] == "{" else map(_value, words)))
            if words[0] == "{":
                row.update(zip(map(int, words[1:-1:2]), map(_value, words[2:-1:2]), strict=True))
            if len(row) != len(zeros):
                raise DataError(f"line {number} does not fit the {len(zeros)} attributes declared")
            rows.append(list(row.values()))
        frame = pd.DataFrame(rows, columns=range(len(names)))
        frame = frame.astype({at: "category" for at, zero in enumerate(zeros) if zero != 0})
        return {"": frame.set_axis(names, axis=1)}


def _value(word: str) -> str:
    return re.sub(r"\\([\\'\"%])", r"\1", word[1:-1]) if word[:1] in ("'", '"') else word
