"""AnnData and MuData. Their files are read with h5py, since anndata holds pandas back."""

import io
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.api import Assay, DataError, File, Reader

HDF5 = b"\x89HDF\r\n\x1a\n"


class AnnData(Reader):
    """AnnData and MuData, as files or objects. `X`, or each modality, is a view, and `obs` has the target."""

    name: ClassVar[str] = "anndata"
    suffixes: ClassVar[tuple[str, ...]] = (".h5ad", ".h5mu")

    def recognises(self, file: File) -> bool:
        return super().recognises(file) or file.content.startswith(b"MuData (format")

    def read(self, file: File) -> Mapping[str, Any]:
        import h5py

        with h5py.File(io.BytesIO(file.content)) as stored:
            if not isinstance(stored.get("obs"), h5py.Group):
                raise DataError("it has no group `obs`. If it is from before anndata 0.7, save it anew")
            return _parts(_loaded(stored))

    def parts_of(self, data: object) -> Mapping[str, Any] | None:
        return _parts(data) if all(hasattr(data, name) for name in ("obs", "var", "obsm")) else None


def _parts(data: Any, modality: str = "") -> dict[str, Any]:
    start, samples, parts = f"{modality}." if modality else "", list(data.obs.index), dict[str, Any]()
    if data.obs.shape[1]:
        parts[f"{start}obs"] = data.obs.rename_axis(None)
    if modalities := getattr(data, "mod", None):
        for name, one in modalities.items():
            parts |= _parts(one, name)
        return parts
    features = list(data.var.index)
    # An object that is backed by its file gives its values only when sliced.
    X = np.empty((len(samples), 0)) if data.X is None else data.X if hasattr(data.X, "T") else data.X[:]
    parts[modality or "X"] = Assay(X, samples, [] if data.X is None else features)
    others = {f"layers.{name}": (values, features) for name, values in data.layers.items() if name}
    if data.raw is not None:
        others["raw"] = data.raw.X, list(data.raw.var.index)
    for name, values in data.obsm.items():
        if len(getattr(values, "shape", ())) == 2:
            names = getattr(values, "columns", [f"{name}[{at}]" for at in range(values.shape[1])])
            others[f"obsm.{name}"] = values, list(names)
    return parts | {
        start + key: Assay(values, samples, names, False) for key, (values, names) in others.items()
    }


def _loaded(group: Any) -> SimpleNamespace:
    """With the attributes of the library's own objects."""
    order = group["mod"].attrs.get("mod-order", list(group["mod"])) if "mod" in group else ()
    raw = group.get("raw")
    return SimpleNamespace(
        obs=_element(group["obs"]),
        mod={name: _loaded(group["mod"][name]) for name in order},
        var=_names(group["var"]),
        X=_element(group["X"]) if "X" in group else None,
        raw=SimpleNamespace(X=_element(raw["X"]), var=_names(raw["var"])) if hasattr(raw, "keys") else None,
        **{
            key: {name: _element(one) for name, one in group.get(key, {}).items()}
            for key in ("layers", "obsm")
        },
    )


def _names(frame: Any) -> pd.DataFrame:
    return pd.DataFrame(index=_element(frame[frame.attrs["_index"]]))


def _element(node: Any) -> Any:
    """By the on-disk format that anndata specifies. None for a kind that holds no table."""
    import h5py
    from scipy import sparse

    kind = node.attrs.get("encoding-type", "")
    if "categories" in node.attrs:
        return pd.Categorical.from_codes(node[()], _element(node.file[node.attrs["categories"]]))
    if isinstance(node, h5py.Dataset):
        return node.asstr()[()] if h5py.check_string_dtype(node.dtype) else node[()]
    if kind in ("csr_matrix", "csc_matrix"):
        arrays = tuple(node[name][()] for name in ("data", "indices", "indptr"))
        matrix = getattr(sparse, kind)(arrays, shape=tuple(node.attrs["shape"]))
        matrix.check_format()  # SciPy would follow a damaged index out of bounds
        return matrix
    if kind == "categorical":
        return pd.Categorical.from_codes(node["codes"][()], _element(node["categories"]))
    if kind.startswith("nullable"):
        return np.where(node["mask"][()], np.array(None), _element(node["values"]))
    if kind == "dataframe":
        columns = {name: _element(node[name]) for name in node.attrs["column-order"]}
        return pd.DataFrame(columns, index=_names(node).index)
    return None
