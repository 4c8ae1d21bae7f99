"""Fitted state as JSON plus named arrays, and back.

A JSON object is always a tagged value, so users' own dicts cannot be mistaken for one.
"""

import dataclasses
import datetime
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.contracts.component import Component, Slot
from spanfuse.core.fitted import Fitted, fields_of, fitted_class, tag_of
from spanfuse.data.sequences import graph_fields, is_graph, make_graph
from spanfuse.errors import ModelFileError
from spanfuse.persistence.encodings import Encoding
from spanfuse.persistence.migration import migrate_part
from spanfuse.persistence.parts import build_part
from spanfuse.persistence.skops_archive import pack, unpack
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import fill_slot

Arrays = dict[str, NDArray[Any]]

# Texts may be a selection from an array of longer ones, and then keep its width.
_MOST_BYTES_PER_LETTER = 2000


def flatten(state: object, encodings: Mapping[int, Encoding] | None = None) -> tuple[Any, Arrays]:
    """`encodings` stand in for the arrays with those ids."""
    arrays: Arrays = {}
    keys: dict[int, tuple[str, object]] = {}

    def stored(owner: object, array: NDArray[Any]) -> str:
        # Holding on to the owner keeps its id from being reused.
        key, _ = keys.setdefault(id(owner), (str(len(keys)), owner))
        # safetensors scrambles arrays that are not C-contiguous.
        arrays[key] = np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
        return key

    def flat(value: object, where: str) -> Any:
        if isinstance(value, np.ndarray):
            if encodings and id(value) in encodings:
                return {"encoded": flat(encodings[id(value)], where)}
            if value.dtype.kind in "biuf":
                return {"array": stored(value, value)}
            value = value.astype(object) if value.dtype.kind == "T" else value
            items = value.astype(np.int64) if value.dtype.kind in "mM" else value
            listed = flat(items.ravel().tolist(), where)
            return {"items": listed, "dtype": value.dtype.str, "shape": value.shape}
        if isinstance(value, np.generic):
            return flat(value.item(), where)
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, datetime.date):
            return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if isinstance(value, pd.Interval):
            return {"interval": flat([value.left, value.right, value.closed], where)}
        if isinstance(value, list | tuple):
            flattened = [flat(item, where) for item in value]
            return flattened if isinstance(value, list) else {"tuple": flattened}
        if isinstance(value, Mapping):
            return {"dict": [[flat(key, where), flat(item, where)] for key, item in value.items()]}
        if isinstance(value, Fitted) and dataclasses.is_dataclass(value):
            tag = tag_of(type(value))
            fields = {name: flat(one, f"{tag}.{name}") for name, one in fields_of(value).items()}
            return {"fitted": tag, "fields": fields}
        if is_graph(value):
            return {"graph": flat(graph_fields(value), where)}
        if isinstance(value, Component):
            return {"component": value.kind, "settings": value.settings()}
        if type(value).__module__.startswith("sklearn."):
            return {"skops": stored(value, np.frombuffer(pack(value), np.uint8))}
        raise ModelFileError(
            f"Cannot save the {type(value).__name__} in {where}. A model file holds NumPy arrays, "
            "JSON values and dataclasses that subclass Fitted."
        )

    return flat(state, "the model"), arrays


def restore(
    flat: Any, arrays: Arrays, moves: Sequence[tuple[str, str]] = (), written_in: int | None = None
) -> Any:
    """`moves` pairs a package that fitted classes were saved from with one that may have them now.

    `written_in` is the format of the file that the state comes from.
    """

    def restored(value: Any) -> Any:
        match value:
            case list():
                return [restored(item) for item in value]
            case {"array": key}:
                return arrays[key]
            case {"encoded": encoding}:
                return Encoding.values(restored(encoding))
            case {"items": items, "dtype": dtype, "shape": shape}:
                return _array_of(restored(items), np.dtype(dtype)).reshape(shape)
            case {"float": text}:
                return float(text)
            case {"bytes": text}:
                return bytes.fromhex(text)
            case {"datetime": text}:
                return datetime.datetime.fromisoformat(text)
            case {"date": text}:
                return datetime.date.fromisoformat(text)
            case {"interval": parts}:
                return pd.Interval(*restored(parts))
            case {"tuple": items}:
                return tuple(restored(items))
            case {"dict": pairs}:
                return dict(restored(pairs))
            case {"graph": parts}:
                return make_graph(*restored(parts))
            case {"component": kind, "settings": settings} if entry := installed().find(
                kind, settings["use"]
            ):
                return fill_slot(Slot(entry.item), settings, kind)
            case {"skops": key}:
                return unpack(arrays[key].tobytes())
            case {"fitted": tag, "fields": fields}:
                package, _, name = str(tag).partition(".")
                moved = [f"{new}.{name}" for old, new in moves if old == package]
                build = migrate_part if written_in == 1 else build_part
                given = {name: restored(one) for name, one in fields.items()}
                return build(next(filter(fitted_class, moved), tag), given)
            case dict():
                raise ModelFileError(f"it holds a value of the unknown kind {list(value)[:3]}")
        return value

    return restored(flat)


def _array_of(items: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A few letters of a dtype can ask for gigabytes an item."""
    if dtype.kind not in "OUSmMc" or dtype.itemsize * len(items) > _MOST_BYTES_PER_LETTER * len(repr(items)):
        raise ModelFileError(f"it holds an array of the type {dtype}, which its items do not have")
    return np.fromiter(items, dtype)
