"""AnnData and MuData. Their files are read with h5py, since anndata holds pandas back."""

import io
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from spanfuse.api import Assay, DataError, File, Reader

HDF5 = b"\x89HDF\r\n\x1a\n"


class _Layout(NamedTuple):
    """Where a group keeps the names of its children, and what it calls the children themselves."""

    attribute: str
    dataset: str
    prefix: str


_NUMBERED = {
    ("dataframe", "0.3.0"): _Layout("df:columns", "columns", "column"),
    ("dict", "0.2.0"): _Layout("dict:keys", "keys", "item"),
}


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
                raise DataError(
                    "it has no group `obs`. If it is from before anndata 0.7, load it in Python by "
                    "anndata.read_h5ad(path), and pass that to `read`"
                )
            return _parts(_loaded(stored, file.assume))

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


def _loaded(group: Any, assume: Callable[[str], None]) -> SimpleNamespace:
    """Load a group under the attributes of the library's own objects."""

    def loaded(parent: Any, key: str) -> Any:
        return _element(parent[key], assume) if key in parent else None

    def tables(key: str) -> dict[str, Any]:
        found = {
            name: _element(node, assume, f"{key}.{name}") for name, node in _children(group.get(key, {}))
        }
        return {name: table for name, table in found.items() if table is not None}

    modalities = dict(_children(group.get("mod", {})))
    order = group["mod"].attrs.get("mod-order", list(modalities)) if modalities else ()
    raw = group.get("raw")
    raw_X = loaded(raw, "X") if hasattr(raw, "keys") else None
    return SimpleNamespace(
        obs=_frame(group["obs"], assume),
        mod={name: _loaded(modalities[name], assume) for name in order},
        var=_frame(group["var"], assume, only_index=True) if "var" in group else pd.DataFrame(),
        X=loaded(group, "X"),
        raw=None
        if raw_X is None
        else SimpleNamespace(X=raw_X, var=_frame(raw["var"], assume, only_index=True)),
        layers=tables("layers"),
        obsm=tables("obsm"),
    )


def _children(group: Any) -> list[tuple[str, Any]]:
    """Return a dict's items or a frame's columns. From anndata 0.14 on, their names may be stored apart."""
    attributes = getattr(group, "attrs", {})
    layout = _NUMBERED.get((attributes.get("encoding-type", ""), attributes.get("encoding-version", "")))
    if layout is None:
        return [(name, group[name]) for name in attributes.get("column-order", group)]
    names = (
        attributes[layout.attribute] if layout.attribute in attributes else group[layout.dataset].asstr()[()]
    )
    return [(name, group[f"{layout.prefix}_{at}"]) for at, name in enumerate(names)]


def _frame(group: Any, assume: Callable[[str], None], only_index: bool = False) -> pd.DataFrame:
    if not {"_index", "df:shape"}.intersection(group.attrs):
        raise DataError(
            f"{group.name} is stored in a way that is not known here. Load the file in Python by "
            "anndata.read_h5ad(path), and pass that to `read`"
        )
    children = _children(group)
    if "_index" in group.attrs:
        index = _element(group[group.attrs["_index"]], assume)
    elif "df:index" in group.attrs:
        index = _element(children.pop(group.attrs["df:index"])[1], assume)
    else:
        index = range(group.attrs["df:shape"][0])
    found = (
        []
        if only_index
        else [(name, _element(node, assume, f"the column {name!r}")) for name, node in children]
    )
    # `unnested` makes columns of rows that are lists.
    columns = [
        (name, list(values) if values.ndim > 1 else values) for name, values in found if values is not None
    ]
    frame = pd.DataFrame(dict(enumerate(values for _, values in columns)), index=index)
    return frame.set_axis([name for name, _ in columns], axis=1)


def _element(node: Any, assume: Callable[[str], None], title: str = "") -> Any:
    """Load an element by the on-disk format that anndata specifies, or return None if it holds no table."""
    import h5py
    from scipy import sparse

    kind = node.attrs.get("encoding-type", "")
    if kind == "null":
        return None
    if "categories" in node.attrs:
        levels = node.file[node.attrs["categories"]]
        return pd.Categorical.from_codes(
            node[()], _element(levels, assume), bool(levels.attrs.get("ordered"))
        )
    if isinstance(node, h5py.Dataset) and node.dtype.kind != "c":
        return node.asstr()[()] if h5py.check_string_dtype(node.dtype) else node[()]
    if kind in ("csr_matrix", "csc_matrix"):
        arrays = tuple(node[name][()] for name in ("data", "indices", "indptr"))
        matrix = getattr(sparse, kind)(arrays, shape=tuple(node.attrs["shape"]))
        matrix.check_format()  # SciPy would follow a damaged index out of bounds
        return matrix
    if kind == "categorical":
        levels = _element(node["categories"], assume)
        return pd.Categorical.from_codes(node["codes"][()], levels, bool(node.attrs.get("ordered")))
    if kind.startswith("nullable"):
        return np.where(node["mask"][()], np.array(None), _element(node["values"], assume))
    if kind == "dataframe" and {"_index", "df:shape"}.intersection(node.attrs):
        return _frame(node, assume)
    assume(f"{title or node.name} is left out, since its kind {kind!r} is not read")
    return None
