"""Matrix Market files."""

import io
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.api import File, Reader, require_memory


class MatrixMarket(Reader):
    """Matrix Market files, dense or sparse, by SciPy."""

    name: ClassVar[str] = "matrix-market"
    suffixes: ClassVar[tuple[str, ...]] = (".mtx", ".mm")

    def recognises(self, file: File) -> bool:
        # Plain tables have these endings too.
        return b"%matrixmarket" in file.content[:20].lower()

    def read(self, file: File) -> Mapping[str, Any]:
        from scipy.io import mminfo, mmread

        content = re.sub(r"\r\n?", "\n", file.text().lstrip()).encode()
        n_entries = mminfo(io.BytesIO(content))[2]
        require_memory(3 * n_entries, f"A matrix of {n_entries:,} entries", "Use fewer rows.")
        return {"": mmread(io.BytesIO(content))}
