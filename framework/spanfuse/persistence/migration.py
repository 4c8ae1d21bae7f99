"""The one migration of model files: from the fitted parts of format 1 to those of today.

Both tables go by the tag in the old file. A step takes that part's fields, in which the inner parts are
migrated already, and returns today's fields. Plugins are never imported here: a step that needs a new inner
part makes it with `build_part("spanfuse_plugins.Name", fields)`.
"""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.block_sketch import BlockSketch
from spanfuse.data.pairwise import fingerprint
from spanfuse.data.study import Study
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.persistence.parts import build_part
from spanfuse.tasks.calibration import Calibration
from spanfuse.tasks.conformity import Conformity

Fields = dict[str, Any]


def _summarise_errors(fields: Fields) -> Fields:
    return vars(Conformity.from_errors(**fields))


def _gather_study(fields: Fields) -> Fields:
    order, fitted = fields.pop("order", None), fields["fitted"]
    errors = fitted.calibration.errors
    study = Study(
        grouped_by="groups" if errors is not None and errors.weights is not None else None,
        order=None if order is None else tuple(order.tolist()),
        strata=fields.pop("strata", ()),
        horizon=fields.get("reading", {}).get("horizon"),
    )
    task = _infer_task(fields["classes"], fitted.calibration.hazard)
    fields |= _type_reading(fields.get("reading", {}))
    return fields | {"task_name": task, "study": study.with_positive(None, np.ravel(fields["classes"]))}


def _infer_task(classes: object, follow_up: object) -> str:
    return "survival" if follow_up else "regression" if classes is None else "classification"


def _name_task(fields: Fields) -> Fields:
    target = fields["target"]
    return fields | {"target": target | {"task": _infer_task(target["labels"], target.get("follow_up"))}}


def _gather_calibration(fields: Fields) -> Fields:
    """A blend kept its own errors, which the spec around it asked for."""
    parts = {name: fields.pop(name, None) for name in ("temperature", "offsets", "errors", "hazard")}
    inner = getattr(fields.get("scorer"), "calibration", Calibration())
    parts["errors"] = parts["errors"] or inner.errors
    return fields | {"calibration": build_part("spanfuse.Calibration", parts)}


def _gather_blend_calibration(fields: Fields) -> Fields:
    fields.pop("calibrated", None)
    return _gather_calibration(fields)


def _scale_hazard(fields: Fields) -> Fields:
    temperature = fields.pop("temperature")
    return fields | {"reach": fields["reach"] / temperature, "is_stepwise": True}


def _rename_clip(fields: Fields) -> Fields:
    return {"clip" if name == "restraint" else name: value for name, value in fields.items()}


def _type_reading(old: Fields) -> Fields:
    """Return the fields of a `Model` that take the place of its dict `reading`."""
    roles = {role: [old[role]] for role in ("target", "event", "strata") if old.get(role)}
    kept = {name: old[name] for name in vars(ReadingRecord()) if name in old}
    reading = build_part("spanfuse.ReadingRecord", kept | {"roles": roles})
    return {"reading": reading, "title": old.get("spec"), "n_rows": old.get("n_rows")}


@dataclass(frozen=True)
class MatrixDigests(BlockSketch):
    """Format 1 knew the matrix of the fit and its training block by exact digests, and so has no sums."""

    digests: tuple[str, str]

    def find_columns(self, values: Floats, positions: Ints) -> Ints | None:
        by_row = np.array([zlib.crc32(row) for row in np.ascontiguousarray(values)], "<u4")
        checksum = f"{values.shape[1]}:crc:{hashlib.sha256(by_row.data).hexdigest()}"
        digest = checksum if ":crc:" in self.digests[0] else fingerprint(values)
        return dict(zip(self.digests[::-1], (np.arange(len(positions)), positions), strict=True)).get(digest)


def _gather_digests(fields: Fields) -> Fields:
    digests = fields.pop("matrix_fingerprint"), fields.pop("block_fingerprint")
    positions, width = fields["positions"], int(digests[0].partition(":")[0])
    lacked = {"means": np.full(len(positions), np.nan), "absent": None}
    return lacked | fields | {"width": width, "sketch": MatrixDigests(positions, np.zeros(0), digests)}


def _complete_columns(fields: Fields) -> Fields:
    """Without means a gap stays NaN, and is refused. Categories could have their accents apart."""
    lacked = {"labels": None, "gap_meaning": None, "means": np.broadcast_to(np.nan, fields["width"])}
    categories = fields.get("categories", {})
    composed = {at: tuple(normalize("NFC", one) for one in own) for at, own in categories.items()}
    return lacked | _drop("form")(fields) | {"categories": composed}


def _split_scalings(fields: Fields) -> Fields:
    names = {"bend": "bends", "row_floor": "row_floors", "length_floor": "length_floors"}
    names |= {name: name for name in ("means", "factors", "chosen")}
    views = {
        view: {new: fields.get(old, {}).get(view) for new, old in names.items()} for view in fields["means"]
    }
    return {"maps": {view: build_part("spanfuse_plugins.ViewScaling", own) for view, own in views.items()}}


def _drop(gone: str) -> Callable[[Fields], Fields]:
    return lambda fields: {name: value for name, value in fields.items() if name != gone}


_RENAMED: dict[str, str | None] = {
    "spanfuse_plugins.LandmarkSpectrum": "spanfuse_plugins.Spectrum",
    "spanfuse_plugins.Limited": "spanfuse_plugins.EachView",
    "spanfuse_plugins.Opinion": "spanfuse_plugins.ScaledMember",
    "spanfuse_plugins.RestrainedOpinion": "spanfuse_plugins.ClippedMember",
    "spanfuse_plugins.Restraint": "spanfuse.ScoreClip",
    "spanfuse_plugins.Selection": "spanfuse_plugins.SelectedBlend",
    "spanfuse_plugins.Standardized": "spanfuse_plugins.EachView",
}
"""Today's tag of each renamed part. With None the class is gone, and its holder's step gets a dict."""

_STEPS: dict[str, Callable[[Fields], Fields]] = {
    "spanfuse.Conformity": _summarise_errors,
    "spanfuse.FittedSpec": _gather_calibration,
    "spanfuse.Hazard": _scale_hazard,
    "spanfuse.Model": _gather_study,
    "spanfuse.TableColumns": _complete_columns,
    "spanfuse.TrainingColumns": _gather_digests,
    "spanfuse.TrainingRows": _name_task,
    "spanfuse_plugins.KernelBank": lambda fields: {"absence": None} | fields,
    "spanfuse_plugins.Limited": lambda fields: {"maps": fields["limits"]},
    "spanfuse_plugins.Monomials": _drop("name"),
    "spanfuse_plugins.Padding": _drop("name"),
    "spanfuse_plugins.PatchFeatures": _drop("name"),
    "spanfuse_plugins.Ranks": lambda fields: {"limits": None} | fields,
    "spanfuse_plugins.Recipe": lambda fields: {"prompt": "", "lower_case": False, "pads": False} | fields,
    "spanfuse_plugins.RestrainedOpinion": _rename_clip,
    "spanfuse_plugins.Selection": _gather_blend_calibration,
    "spanfuse_plugins.Standardized": _split_scalings,
    "spanfuse_plugins.Waves": _drop("name"),
}
"""The step of each part whose fields have changed."""


def migrate_part(tag: str, fields: Fields) -> object:
    """Return today's part for one that format 1 saved with this tag and these fields."""
    fields, renamed = _STEPS.get(tag, dict)(fields), _RENAMED.get(tag, tag)
    return build_part(renamed, fields) if renamed else fields


def migrate_spec(spec: Any, written_in: int) -> Any:
    """Return a stored spec as it must be written today to fit what it did then.

    Format 1 could name loggers and checkpoints, its distance kernels took only tables, and it wrote out
    the factor that is now `auto`.
    """
    if written_in != 1 or not isinstance(spec, dict | list):
        return spec
    if isinstance(spec, list):
        return [migrate_spec(one, written_in) for one in spec]
    if spec.get("use") in ("rbf", "laplacian"):
        return spec | {"dissimilarities": False}
    if spec.get("use") == "minimax-svm" and spec.get("regression_factor") == 0.1:
        return spec | {"regression_factor": "auto"}
    if spec.get("use") == "lightning":
        named = [{"use": one} if isinstance(one, str) else one for one in spec.get("callbacks") or ()]
        kept = [one for one in named if not one["use"].endswith(("Checkpoint", "Monitor"))]
        is_watched = any(one.get("monitor") == "val_loss" for one in named if one not in kept)
        validation = spec["validation"] or is_watched
        return spec | {"loggers": None, "callbacks": kept or None, "validation": validation}
    return {key: migrate_spec(one, written_in) for key, one in spec.items()}
