"""AnnData and MuData. Their files are read with h5py, since anndata holds pandas back."""

import io
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.api import Assay, DataError, File, Reader, note

# For each newer encoding: the attribute or else the dataset with its children's names, and their prefix.
_NUMBERED = {
    ("dataframe", "0.3.0"): ("df:columns", "columns", "column"),
    ("dict", "0.2.0"): ("dict:keys", "keys", "item"),
}
_ADVICE = "load the file in Python by anndata.read_h5ad(path), and pass that to `read`"


class AnnData(Reader):
    """AnnData and MuData, as files or objects. `X`, or each modality, is a view, and `obs` has the target."""

    name: ClassVar[str] = "anndata"
    suffixes: ClassVar[tuple[str, ...]] = (".h5ad", ".h5mu")
    signature: ClassVar[bytes] = rb"MuData \(format"

    def read(self, file: File) -> Mapping[str, Any]:
        import h5py

        with h5py.File(io.BytesIO(file.content)) as stored:
            if not isinstance(stored.get("obs"), h5py.Group):
                raise DataError(f"it has no group `obs`. If it is from before anndata 0.7, {_ADVICE}")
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
    for key, (values, names) in others.items():
        if values is not None:
            parts[start + key] = Assay(values, samples, names, is_default=False)
    return parts


def _loaded(group: Any) -> SimpleNamespace:
    """Load a group under the attributes of the library's own objects."""

    def tables(key: str) -> dict[str, Any]:
        return {name: _element(node, f"{key}.{name}") for name, node in _children(group.get(key, {}))}

    modalities, raw = dict(_children(group.get("mod", {}))), group.get("raw")
    order = group["mod"].attrs.get("mod-order", list(modalities)) if modalities else ()
    return SimpleNamespace(
        obs=_frame(group["obs"]) if "obs" in group else None,
        mod={name: _loaded(modalities[name]) for name in order},
        var=_frame(group["var"], only_index=True) if "var" in group else pd.DataFrame(),
        X=_element(group["X"]) if "X" in group else None,
        raw=_loaded(raw) if hasattr(raw, "keys") else None,
        layers=tables("layers"),
        obsm=tables("obsm"),
    )


def _children(group: Any) -> list[tuple[str, Any]]:
    """Return a dict's items or a frame's columns. From anndata 0.14 on, their names may be stored apart."""
    attributes = getattr(group, "attrs", {})
    layout = _NUMBERED.get((attributes.get("encoding-type", ""), attributes.get("encoding-version", "")))
    if layout is None:
        return [(name, group[name]) for name in attributes.get("column-order", group)]
    attribute, dataset, prefix = layout
    names = attributes[attribute] if attribute in attributes else group[dataset].asstr()[()]
    return [(name, group[f"{prefix}_{at}"]) for at, name in enumerate(names)]


def _frame(group: Any, only_index: bool = False) -> pd.DataFrame:
    if not {"_index", "df:shape"}.intersection(group.attrs):
        raise DataError(f"{group.name} is stored in a way that is not known here, so {_ADVICE}")
    children = _children(group)
    if "_index" in group.attrs:
        index = _element(group[group.attrs["_index"]])
    elif "df:index" in group.attrs:
        index = _element(children.pop(group.attrs["df:index"])[1])
    else:
        index = range(group.attrs["df:shape"][0])
    loaded = ((name, _element(node, f"the column {name!r}")) for name, node in children if not only_index)
    # The framework makes columns of rows that are lists.
    columns = [(name, list(one) if one.ndim > 1 else one) for name, one in loaded if one is not None]
    frame = pd.DataFrame(dict(enumerate(values for _, values in columns)), index=index)
    return frame.set_axis([name for name, _ in columns], axis=1)


def _element(node: Any, title: str = "") -> Any:
    """Load an element by the on-disk format that anndata specifies, or return None if it holds no table."""
    import h5py
    from scipy import sparse

    kind = node.attrs.get("encoding-type", "")
    if kind == "null":
        return None
    if "categories" in node.attrs:
        levels = node.file[node.attrs["categories"]]
        return pd.Categorical.from_codes(node[()], _element(levels), bool(levels.attrs.get("ordered")))
    if isinstance(node, h5py.Dataset) and node.dtype.kind != "c":
        return node.asstr()[()] if h5py.check_string_dtype(node.dtype) else node[()]
    if kind in ("csr_matrix", "csc_matrix"):
        arrays = tuple(node[name][()] for name in ("data", "indices", "indptr"))
        matrix = getattr(sparse, kind)(arrays, shape=tuple(node.attrs["shape"]))
        matrix.check_format()  # SciPy would follow a damaged index out of bounds
        return matrix
    if kind == "categorical":
        levels = _element(node["categories"])
        return pd.Categorical.from_codes(node["codes"][()], levels, bool(node.attrs.get("ordered")))
    if kind.startswith("nullable"):
        return np.where(node["mask"][()], np.array(None), _element(node["values"]))
    if kind == "dataframe" and {"_index", "df:shape"}.intersection(node.attrs):
        return _frame(node)
    note(f"{title or node.name} is left out, since its kind {kind!r} is not read")
    return None
