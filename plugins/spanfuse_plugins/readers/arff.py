"""Weka's files."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import File, Reader

_RELATION = re.compile(rb"^\s*@relation\s", re.IGNORECASE | re.MULTILINE)
_DATE = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""", re.IGNORECASE | re.MULTILINE)


class Arff(Reader):
    """ARFF, dense or sparse, by liac-arff. Nominal attributes are categories even if they are numbers."""

    name: ClassVar[str] = "arff"
    suffixes: ClassVar[tuple[str, ...]] = (".arff",)

    def recognises(self, file: File) -> bool:
        return super().recognises(file) or bool(_RELATION.search(file.content[:20_000]))

    def read(self, file: File) -> Mapping[str, Any]:
        import arff

        # The library has no dates. As text they serve for --time.
        relation = arff.loads(_DATE.sub(r"\1string", "\n".join(file.text().splitlines())))
        kinds = dict(relation["attributes"])
        frame = pd.DataFrame(relation["data"], columns=list(kinds))
        return {
            "": frame.astype({name: "category" for name, kind in kinds.items() if isinstance(kind, list)})
        }
