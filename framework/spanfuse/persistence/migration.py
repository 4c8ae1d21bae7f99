"""The one migration of model files: the fields of a fitted part, from an earlier format to today's."""

from collections.abc import Callable
from typing import Any

from spanfuse.contracts.conformity import Conformity
from spanfuse.data.study import Study

Fields = dict[str, Any]


def _summarise_errors(fields: Fields) -> Fields:
    return vars(Conformity.from_errors(**fields))


def _gather_study(fields: Fields) -> Fields:
    order, fitted = fields.pop("order", None), fields["fitted"]
    errors = fitted.conformity()
    study = Study(
        grouped_by="groups" if errors is not None and errors.weights is not None else None,
        order=None if order is None else tuple(order.tolist()),
        strata=fields.pop("strata", ()),
        horizon=fields.get("reading", {}).get("horizon"),
    )
    return fields | {"study": study.with_positive(None, fields["classes"])}


_FROM_FORMAT_1: dict[str, Callable[[Fields], Fields]] = {
    "spanfuse.Conformity": _summarise_errors,
    "spanfuse.Model": _gather_study,
}
"""By the tag of each part whose fields have changed."""


def migrate(tag: str, fields: Fields, written_in: int | None) -> Fields:
    """Return the fields that the part takes today. The parts inside it are migrated already."""
    return _FROM_FORMAT_1[tag](fields) if written_in == 1 and tag in _FROM_FORMAT_1 else fields


def migrate_spec(spec: Any, written_in: int) -> Any:
    """Return the stored spec without the loggers and checkpoints that format 1 could name."""
    if written_in != 1 or not isinstance(spec, dict | list):
        return spec
    if isinstance(spec, list):
        return [migrate_spec(one, written_in) for one in spec]
    if spec.get("use") == "lightning":
        named = [{"use": one} if isinstance(one, str) else one for one in spec.get("callbacks") or ()]
        kept = [one for one in named if not one["use"].endswith(("Checkpoint", "Monitor"))]
        is_watched = any(one.get("monitor") == "val_loss" for one in named if one not in kept)
        validation = spec["validation"] or is_watched
        return spec | {"loggers": None, "callbacks": kept or None, "validation": validation}
    return {key: migrate_spec(one, written_in) for key, one in spec.items()}
