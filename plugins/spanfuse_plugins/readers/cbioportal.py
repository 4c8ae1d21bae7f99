"""The files of a cBioPortal study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from spanfuse.api import File, Reader
from spanfuse_plugins.readers.delimited import Delimited

_GAPS = (
    *(f"[Not {word}]" for word in ("Available", "Applicable", "Evaluated", "Reported")),
    *("[Unknown]", "[Pending]", "[Discrepancy]"),
)
_CLINICAL = rb"(#.*\n)*(.*\t)?(PATIENT|SAMPLE)_ID\s"
_TYPES = rb"(.*\n)+#(STRING|NUMBER|BOOLEAN)\t"
# Lists of mutations begin alike, and have a row for each mutation.
_FEATURES = rb"(Hugo_Symbol|Entrez_Gene_Id|Composite\.Element\.REF|ENTITY_STABLE_ID)"
_PROFILE = rb"(#.*\n)*" + _FEATURES + rb"\t(?!.*Tumor_Sample_Barcode)"


class Cbioportal(Reader):
    """cBioPortal's files: profiles have features in rows, and `NA` and `[Not Available]` are gaps."""

    name: ClassVar[str] = "cbioportal"

    def recognises(self, file: File) -> bool:
        if file.begins_with(_CLINICAL):
            return file.begins_with(_TYPES) or any(gap.encode() in file.content for gap in _GAPS)
        return file.name.rpartition("/")[2].startswith("data_") and file.begins_with(_PROFILE)

    def read(self, file: File) -> Mapping[str, Any]:
        grid = Delimited().read(replace(file, separator=file.separator or "\t"))[""]
        if used := [gap for gap in _GAPS if gap.encode() in file.content]:
            file.assume(f"{', '.join(used)}: a gap, as in cBioPortal")
        return {"": replace(grid, gaps=(*_GAPS, "NA"), features_in_rows=file.begins_with(_PROFILE))}
