"""Omics tables with their features in rows: GCT, GEO's series matrices, BIOM and cBioPortal's files."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import Assay, DataError, File, MissingExtraError, Reader, require_memory
from spanfuse_plugins.readers.delimited import Delimited

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"

_GAPS = (
    *(f"[Not {word}]" for word in ("Available", "Applicable", "Evaluated", "Reported")),
    *("[Unknown]", "[Pending]", "[Discrepancy]"),
)
_CLINICAL = rb"(#.*\n)*(.*\t)?(PATIENT|SAMPLE)_ID\s"
_TYPES = rb"(.*\n)+#(STRING|NUMBER|BOOLEAN)\t"
# Lists of mutations begin alike, and have a row for each mutation.
_FEATURES = rb"(Hugo_Symbol|Entrez_Gene_Id|Composite\.Element\.REF|ENTITY_STABLE_ID)"
_PROFILE = rb"(#.*\n)*" + _FEATURES + rb"\t(?!.*Tumor_Sample_Barcode)"


class Gct(Reader):
    """GCT 1.2 and 1.3. `X` is the view, and `samples` has the columns' metadata."""

    name: ClassVar[str] = "gct"
    suffixes: ClassVar[tuple[str, ...]] = (".gct",)
    signature: ClassVar[bytes] = rb"#1\.[23]\s*\n\d+\t\d+"

    def read(self, file: File) -> Mapping[str, Any]:
        lines = [line for line in _lines(file) if line.strip()]
        sizes = lines[1].replace('"', "").split() if len(lines) > 2 else []
        if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
            raise DataError("a GCT file begins with #1.2 or #1.3, and then a line with its sizes")
        n_features, n_samples, n_beside, n_above = [*map(int, sizes), 1, 0][:4]
        header, *above = csv.reader(lines[2 : 3 + n_above], delimiter="\t")
        samples, body = [one for one in header[1 + n_beside :] if one], lines[3 + n_above :]
        if (len(body), len(samples)) != (n_features, n_samples):
            raise DataError(
                f"it declares {n_features} features and {n_samples} samples, "
                f"but has {len(body)} and {len(samples)}"
            )
        # -666 is CMap's mark for metadata that is missing.
        metadata = [
            (row[0], ["" if one == "-666" else one for one in row[1 + n_beside :][:n_samples]])
            for row in above
        ]
        return _parts(body, 1 + n_beside, samples, metadata)


class Geo(Reader):
    """GEO series matrices. `X` is the view, and `samples` has each characteristic as a column."""

    name: ClassVar[str] = "geo"
    signature: ClassVar[bytes] = b"!Series_"

    def read(self, file: File) -> Mapping[str, Any]:
        lines = _lines(file)
        marks = [at for at, line in enumerate(lines) if line.startswith((_BEGIN, _END))]
        if len(marks) != 2:
            raise DataError(f"it has no table between {_BEGIN} and {_END}, so it may be cut short")
        _, *samples = next(csv.reader([lines[marks[0] + 1]], delimiter="\t"))
        fields: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in samples])
        described = (line for line in lines[: marks[0]] if line.startswith("!Sample_"))
        for field, *cells in csv.reader(described, delimiter="\t"):
            for at, cell in enumerate(cells):
                # Samples need not list their characteristics in one order.
                key, has_key, value = cell.partition(": ")
                if not (has_key and "characteristics" in field):
                    key, value = field, cell
                elif not field.endswith("ch1"):
                    key += field.removeprefix("!Sample_characteristics")
                if value:
                    fields[key.strip()][at].append(value)
        # GEO's own fields, such as !Sample_status, keep their prefix where a characteristic has their name.
        taken, metadata = {key.casefold() for key in fields}, []
        for key, values in fields.items():
            short = key.removeprefix("!Sample_")
            name = key.removeprefix("!") if short.casefold() in taken else short
            metadata.append((name, ["; ".join(own) for own in values]))
        return _parts([line for line in lines[marks[0] + 2 : marks[1]] if line.strip()], 1, samples, metadata)


def _lines(file: File) -> list[str]:
    require_memory(len(file.content), "Reading it", "Save it as Parquet or npy.")
    return [line.rstrip(" ") for line in re.split(r"\r\n?|\n", file.text())]


def _parts(
    body: list[str], start: int, samples: list[str], metadata: list[tuple[str, list[str]]]
) -> dict[str, Any]:
    """`body` has a line for each feature: its name, and from the cell `start` on its values."""
    end = start + len(samples)
    for line in body:
        if line.count("\t") < end - 1 or line.rstrip("\t").count("\t") >= end:
            raise DataError(
                f"the row of {line.split()[0]!r} does not have a value for each of {len(samples)} samples"
            )
    table = pd.read_csv(
        io.BytesIO("\n".join(body).encode()),
        sep="\t",
        names=range(end),
        usecols=range(end) if body else None,
        low_memory=False,
    )
    if len(table) != len(body):
        raise DataError("one of its rows has an unclosed quote")
    # pandas would take the gene NA for a gap, and 007 for a number.
    names = [line.partition("\t")[0].strip('" ') for line in body]
    assay = Assay(table.iloc[:, start:].to_numpy().T, samples, names)
    described = pd.DataFrame([row for _, row in metadata], [name for name, _ in metadata], samples).T
    return {"X": assay} | ({"samples": described} if metadata else {})


class Biom(Reader):
    """BIOM as JSON or HDF5, by biom-format, and QIIME's classic table. `samples` has the metadata."""

    name: ClassVar[str] = "biom"
    suffixes: ClassVar[tuple[str, ...]] = (".biom",)
    signature: ClassVar[bytes] = rb"(#.*\n)*#OTU ?ID\t"

    def recognises(self, file: File) -> bool:
        is_json = file.content.startswith(b"{") and b"Biological Observation Matrix" in file.content
        return super().recognises(file) or is_json

    def read(self, file: File) -> Mapping[str, Any]:
        import h5py

        if file.content.startswith(b"\x89HDF"):
            with h5py.File(io.BytesIO(file.content)) as stored:
                table = MissingExtraError.load("biom", "formats", "BIOM files need").Table.from_hdf5(stored)
        elif file.content.lstrip().startswith(b"{"):
            table = MissingExtraError.load("biom", "formats", "BIOM files need").Table.from_json(
                json.loads(file.text())
            )
        else:
            return {"": replace(Delimited().read(file)[""], features_in_rows=True, is_sparse=True)}
        samples = list(table.ids())
        assay = Assay(table.matrix_data.T, samples, list(table.ids("observation")), omits_zeros=True)
        metadata = pd.DataFrame([dict(one or {}) for one in table.metadata() or ()])
        return {"X": assay} | ({"samples": metadata.set_axis(samples)} if metadata.size else {})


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
