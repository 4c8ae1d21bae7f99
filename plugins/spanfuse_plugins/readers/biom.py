"""Tables of microbial abundances."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import Assay, File, Reader
from spanfuse_plugins.readers.delimited import Delimited
from spanfuse_plugins.readers.extra import library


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
                table = library("biom", "BIOM").Table.from_hdf5(stored)
        elif file.content.lstrip().startswith(b"{"):
            table = library("biom", "BIOM").Table.from_json(json.loads(file.text()))
        else:
            return {"": replace(Delimited().read(file)[""], features_in_rows=True, is_sparse=True)}
        samples = list(table.ids())
        assay = Assay(table.matrix_data.T, samples, list(table.ids("observation")), omits_zeros=True)
        metadata = pd.DataFrame([dict(one or {}) for one in table.metadata() or ()])
        return {"X": assay} | ({"samples": metadata.set_axis(samples)} if metadata.size else {})
