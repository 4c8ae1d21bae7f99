"""The text formats of other machine learning programs: Weka's ARFF, and libsvm's and SVMlight's."""

import io
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import DataError, File, Reader, Similarity, require_memory

# A quoted text, a brace, a comment, a bare word, or nothing between two commas.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}]+|(?<=,)(?=\s*,)""")

_ROW = re.compile(rb"(\xef\xbb\xbf)? *[+-]?[\d.eE+-]+[ \t]+(qid:\d+ +)?\d+:[\d.eE+?-]+([ \t]+\d+:|\s*$)")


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


class Libsvm(Reader):
    """libsvm's sparse rows, by scikit-learn. A precomputed kernel has the keys `kernel` and `label`."""

    name: ClassVar[str] = "libsvm"
    suffixes: ClassVar[tuple[str, ...]] = (".libsvm", ".svm", ".svmlight")

    def recognises(self, file: File) -> bool:
        lines = [line for line in file.content[:20_000].splitlines() if line.strip() and line[:1] != b"#"]
        return super().recognises(file) or any(_ROW.match(line) for line in lines[:3])

    def read(self, file: File) -> Mapping[str, Any]:
        from sklearn.datasets import load_svmlight_file

        text = "\n".join(file.text().splitlines())
        # A kernel's test rows may have "?" for their serial number.
        content = io.BytesIO(text.replace(" 0:?", " 0:1").encode())
        rows, labels, queries = load_svmlight_file(content, zero_based=True, query_id=True)
        n_rows, width = rows.shape
        require_memory(3 * n_rows * width, f"A table of {n_rows:,} x {width:,}", "Use fewer rows or columns.")
        has_zeroth, serials = 0 in rows.indices, (values := rows.toarray())[:, 0]
        are_serials = len(set(serials)) == n_rows and ((serials >= 1) & (serials % 1 == 0)).all()
        if " 0:?" in text or (are_serials and serials.max() < n_rows + width):
            file.assume("it is a precomputed kernel, since feature 0 numbers the rows")
            names = serials.astype(int) if sorted(serials) == list(range(1, width)) else None
            return {"kernel": Similarity(values[:, 1:], rows=names, columns=range(1, width)), "label": labels}
        frame = pd.DataFrame(values).add_prefix("feature ").assign(label=labels).iloc[:, 1 - has_zeroth :]
        if len(queries):
            file.assume("qid names the rows, and is no feature")
            frame.index = pd.Index(queries, name="qid")
        frame.attrs["sparse"] = True
        return {"": frame}
