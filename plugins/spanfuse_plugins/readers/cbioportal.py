"""The files of a cBioPortal study."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from spanfuse.api import File, Reader
from spanfuse_plugins.readers.delimited import Delimited

_GAPS = tuple(
    f"[{word}]"
    for word in (
        "Not Available",
        "Not Applicable",
        "Not Evaluated",
        "Not Reported",
        "Unknown",
        "Pending",
        "Discrepancy",
    )
)
_CLINICAL = re.compile(rb"(#.*\n)*(.*\t)?(PATIENT|SAMPLE)_ID\s")
_TYPES = re.compile(rb"\n#(STRING|NUMBER|BOOLEAN)\t")
# Lists of mutations begin alike, and have a row for each mutation.
_PROFILE = re.compile(
    rb"(#.*\n)*(Hugo_Symbol|Entrez_Gene_Id|Composite\.Element\.REF|ENTITY_STABLE_ID)\t(?!.*Tumor_Sample_Barcode)"
)


class Cbioportal(Reader):
    """cBioPortal's files: profiles have features in rows, and `NA` and `[Not Available]` are gaps."""

    name: ClassVar[str] = "cbioportal"

    def recognises(self, file: File) -> bool:
        top = file.content[:100_000]
        if _CLINICAL.match(top):
            return bool(_TYPES.search(top)) or any(gap.encode() in file.content for gap in _GAPS)
        return file.name.rpartition("/")[2].startswith("data_") and bool(_PROFILE.match(top))

    def read(self, file: File) -> Mapping[str, Any]:
        grid = Delimited().read(replace(file, separator=file.separator or "\t"))[""]
        if used := [gap for gap in _GAPS if gap.encode() in file.content]:
            file.assume(f"{', '.join(used)}: a gap, as in cBioPortal")
        return {
            "": replace(
                grid, gaps=(*_GAPS, "NA"), features_in_rows=bool(_PROFILE.match(file.content[:100_000]))
            )
        }
