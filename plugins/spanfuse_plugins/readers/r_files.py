"""R's own files."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.api import (
    DataError,
    Dissimilarity,
    File,
    MissingExtraError,
    Reader,
    require_memory,
    silence_warnings,
)

if TYPE_CHECKING:
    from spanfuse_plugins.readers.r_parsing import RValue

_MATRIX = re.compile(r"[dln](g[CRT]|s[CRT]|ge)Matrix")
_TYPES = {
    "CLO": "function",
    "BUILTIN": "function",
    "ENV": "environment",
    "VEC": "list",
    "CPLX": "complex",
    "CHAR": "raw",
}
_ADVICE = "In R, save tables as data frames or matrices, such as saveRDS(as.matrix(assay(x)), 'x.rds')"


class Rds(Reader):
    """R's rds and RData, by rdata: data frames, matrices, `dist`, and lists of them. A key is `list.item`."""

    name: ClassVar[str] = "rds"
    suffixes: ClassVar[tuple[str, ...]] = (".rds", ".rdata", ".rda")
    signature: ClassVar[bytes] = rb"RD[XA][23]\r?\n|X\n\0\0\0[\2\3]"

    def recognises(self, file: File) -> bool:
        # Other packages of R give these endings to formats of their own.
        return super().recognises(file) and file.begins_with(rb"[XB]\n|A|RD[XAB]")

    def read(self, file: File) -> Mapping[str, Any]:
        MissingExtraError.load("rdata", "formats", "R's files need")
        from spanfuse_plugins.readers.r_parsing import parse

        parts, unread = dict[str, Any](), list[str]()
        # rdata warns of a file's ending, and of each text that is then read as Windows-1252.
        with silence_warnings(category=UserWarning):
            for key, value in _leaves("", parse(file.content, file.encoding)):
                if (part := _part(key, value, unread.append)) is not None:
                    parts[key] = part
                elif value.type != "NILVALUE":
                    unread.append(_described(key or "it", value))
        if not parts:
            raise DataError(f"{(unread or ['it is empty'])[0]}. {_ADVICE}")
        if unread:
            more = f"; and {len(unread) - 10} more" * (len(unread) > 10)
            file.assume(f"left out, as no table: {'; '.join(unread[:10])}{more}")
        return _without_idle_names(parts)


def _described(key: str, value: "RValue") -> str:
    kind = next((one for one in value.classes if one != "AsIs"), _TYPES.get(value.type, value.type.lower()))
    return f"{key} is of the class {kind}"


def _leaves(key: str, value: "RValue") -> Iterator[tuple[str, "RValue"]]:
    """Yield what is in lists, by key. An item without a name of its own is numbered."""
    items = list(value.items())
    is_fitted_model = key and value.classes and any(name == "call" for name, _ in items)
    if value.type not in ("VEC", "LIST") or "data.frame" in value.classes or is_fitted_model:
        yield key, value
        return
    counts = Counter(name for name, _ in items)
    for number, (name, item) in enumerate(items, 1):
        if name and counts[name] == 1:
            yield from _leaves(f"{key}.{name}" if key else name, item)
        else:
            yield from _leaves(f"{key or 'X'}{{{number}}}", item)


def _part(key: str, value: "RValue", leave_out: Callable[[str], None]) -> Any:
    if "data.frame" in value.classes and value.type == "VEC":
        return _frame(key, value, leave_out)
    if value.type == "S4" and _MATRIX.fullmatch((value.classes or [""])[0]):
        return _labelled(_s4_matrix(value), _sides(value))
    if not value.is_vector:
        return None
    if "dist" in value.classes:
        from scipy.spatial.distance import squareform

        names = value.get("Labels")
        return Dissimilarity(squareform(value.vector()), rows=names, columns=names)
    values, shape, sides = _values(value), value.get("dim") or (), _sides(value)
    if len(shape) > 1:
        return _labelled(_plain(values).reshape(shape, order="F"), sides if len(shape) == 2 else [])
    ids = value.get("names") or (sides and sides[0])
    if ids or getattr(values, "ordered", False):
        frame = pd.DataFrame({key.rpartition(".")[2]: values}, index=ids or None)
        frame.attrs["vector"] = True
        return frame
    return _plain(values)


def _values(value: "RValue") -> Any:
    """Return a vector's values as its class means them."""
    values, classes = value.vector(), value.classes
    if "factor" in classes:
        codes, levels = pd.factorize(np.array([*value.get("levels"), None], dtype=object))
        return pd.Categorical.from_codes(codes[np.ma.filled(values, 0) - 1], levels, "ordered" in classes)
    if "integer64" in classes:
        # bit64 keeps the bits of its integers in doubles, and the least one stands for NA.
        whole = values.view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    if isinstance(values, np.ma.MaskedArray):
        values = pd.array(values.data)
        values[value.vector().mask] = pd.NA
    if {"Date", "POSIXct"}.intersection(classes):
        return pd.to_datetime(pd.Series(values, dtype=float), unit="D" if "Date" in classes else "s").array
    if missing := value.get("na_values"):  # as haven keeps those of SPSS
        values = pd.Series(values).mask(np.isin(values, missing)).array
    if missing := value.get("na_range"):
        values = pd.Series(values).mask(pd.Series(values).between(*missing)).array
    return values


def _plain(values: Any) -> Any:
    """Return a NumPy array, with NaN for each gap among numbers."""
    if isinstance(values, np.ndarray) or values.dtype.kind not in "bif":
        return np.asarray(values)
    return values.to_numpy(float, na_value=np.nan) if values.isna().any() else values.to_numpy()


def _sides(array: "RValue") -> list[Any]:
    """Return the names along each dimension, or None for one that has none."""
    names = array.attributes.get("dimnames") or array.attributes.get("Dimnames")
    return [side.vector().tolist() if side.is_vector else None for _, side in names.items()] if names else []


def _labelled(matrix: Any, sides: list[Any]) -> Any:
    if not any(sides):
        return matrix
    if not isinstance(matrix, np.ndarray):
        require_memory(3 * matrix.shape[0] * matrix.shape[1], "As a dense table, it", "Use fewer rows.")
        matrix = matrix.toarray()
    frame = pd.DataFrame(matrix, *sides)
    frame.attrs["matrix"] = True
    return frame


def _s4_matrix(value: "RValue") -> Any:
    """Return a matrix of the package Matrix. One of the kind `n` has only ones, and does not store them."""
    from scipy import sparse

    kind, shape = value.classes[0], tuple(value.get("Dim"))
    slots = {
        name: _plain(_values(slot)) for name, slot in value.attributes.items() if name in ("i", "j", "p", "x")
    }
    if kind[1:3] == "ge":
        return slots["x"].reshape(shape, order="F")
    indices = slots["j" if kind[2] == "R" else "i"]
    entries = slots.get("x", np.ones(len(indices))).astype(float)
    if kind[2] == "T":
        matrix = sparse.csr_array((entries, (indices, slots["j"])), shape)
    else:
        compressed = sparse.csr_array if kind[2] == "R" else sparse.csc_array
        matrix = compressed((entries, indices, slots["p"]), shape)
        matrix.check_format()  # SciPy would follow a damaged index out of bounds
    # A symmetric one stores one triangle.
    return matrix + matrix.T - sparse.diags_array(matrix.diagonal()) if kind[1] == "s" else matrix


def _frame(key: str, value: "RValue", leave_out: Callable[[str], None]) -> pd.DataFrame:
    place = f", in {key}" if key else ""
    columns = list(_columns(value, lambda message: leave_out(f"the column {message}{place}")))
    frame = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    frame.columns, ids = [name for name, _ in columns], value.get("row.names")
    # R stores the numbers from 1 to n as NA and n.
    is_numbered = not (ids and columns) or ids[0] is None or ids == list(range(1, len(ids) + 1))
    return frame if is_numbered else frame.set_axis(ids)


def _columns(frame: "RValue", leave_out: Callable[[str], None]) -> Iterator[tuple[str, Any]]:
    """Yield a data frame's columns. A matrix or a frame `m` among them gives `m[a]`, `m[b]` and so on."""
    for name, column in frame.items():
        shape = column.get("dim") or []
        if "data.frame" in column.classes:
            yield from ((f"{name}[{inner}]", values) for inner, values in _columns(column, leave_out))
        elif not column.is_vector:
            leave_out(_described(name, column))
        elif (width := int(np.prod(shape[1:]))) == 1:
            yield name, _values(column)
        else:
            values, sides = _values(column), _sides(column)
            for at, label in enumerate((len(sides) == 2 and sides[1]) or range(width)):
                yield f"{name}[{label}]", values[at * shape[0] : (at + 1) * shape[0]]


def _without_idle_names(parts: dict[str, Any]) -> dict[str, Any]:
    """Drop the names of a vector if they repeat, as `sapply` leaves them, and name no table's rows."""
    frames = {key: part for key, part in parts.items() if isinstance(part, pd.DataFrame)}
    vectors = {key: part for key, part in frames.items() if part.attrs.pop("vector", False)}
    known = {name for key in frames.keys() - vectors.keys() for name in frames[key].index}
    idle = (key for key, part in vectors.items() if not (part.index.is_unique or known >= set(part.index)))
    return parts | {key: parts[key].reset_index(drop=True) for key in idle}
