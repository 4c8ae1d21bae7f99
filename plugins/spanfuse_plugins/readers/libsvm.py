"""libsvm's and SVMlight's files."""

import io
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import File, Reader, Similarity, require_memory

_ROW = re.compile(rb"(\xef\xbb\xbf)? *[+-]?[\d.eE+-]+[ \t]+(qid:\d+ +)?\d+:[\d.eE+?-]+([ \t]+\d+:|\s*$)")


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
