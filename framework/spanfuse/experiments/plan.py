"""What an experiment's file says, and the models that it comes to."""

import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from spanfuse.core.grids import Point, expand_grid, limit_models
from spanfuse.errors import SpecError, choices
from spanfuse.evaluation.models import Run
from spanfuse.io.reading import read
from spanfuse.io.sources.files import Source
from spanfuse.specs.nodes import Origin, from_data, from_file
from spanfuse.specs.overrides import apply_overrides
from spanfuse.specs.resolve import resolve_spec
from spanfuse.specs.search import has_path

_READ_ARGUMENTS = [name for name in inspect.signature(read).parameters if name != "like"]
_MAY_BE_FILES = {
    *("data", "target", "groups", "time", "split", "event", "strata", "test", "test_target"),
    *("views", "similarity", "dissimilarity", "test_views"),
}


class Plan(BaseModel):
    """Specs, their ablations and their sweeps, on the same folds of each data set."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, title="spanfuse experiment")

    data: dict[str, str | dict[str, Any]] | list[str] = Field(min_length=1)
    """By name, a file or bundled set, or the arguments of `read`. Paths start at the experiment's folder."""
    specs: dict[str, str | dict[str, Any]] | list[str] = Field(min_length=1)
    """By name, a shipped spec, a YAML file, or the spec itself. Differences are from the first."""
    ablations: dict[str, dict[str, Any]] = {}
    """By name, overrides by path. Each gives a further row for each spec that has all its settings."""
    sweep: dict[str, list[Any]] = {}
    """By path, the values to try. A spec gets a row for each combination of those settings that it has."""
    metrics: list[str] = []
    """Each data set is scored by those that suit its task. By default accuracy, r2 or harrell_c."""
    seeds: PositiveInt | list[int] = 1
    """How many seeds from 0 up, or the seeds themselves."""
    cv: int | str = 5
    """The number of folds, or loo or logo."""

    @classmethod
    def of(cls, source: str | os.PathLike[str] | Mapping[str, Any]) -> "Plan":
        node = (
            from_data(source, Origin("experiment"))
            if isinstance(source, Mapping)
            else from_file(Path(source))
        )
        try:
            plan = cls.model_validate(node.plain())
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0]) if fault["loc"] else ""
            hint = f" {choices(key, cls.model_fields)}" if fault["type"] == "extra_forbidden" else ""
            raise (
                dict(node.children())
                .get(key, node)
                .error(
                    ".".join(str(one) for one in fault["loc"] if "[" not in str(one) and one != "str"),
                    f"{fault['msg']}.{hint}",
                )
            ) from None
        for name, arguments in plan.data_sets(Path()).items():
            for key in arguments.keys() - _READ_ARGUMENTS:
                raise node.value["data"].error(
                    f"data.{name}", f"no argument {key!r}. {choices(key, _READ_ARGUMENTS)}"
                )
        return plan

    def data_sets(self, folder: Path) -> dict[str, dict[str, Any]]:
        """By name, the arguments of `read`."""
        named = {
            name: {"data": one} if isinstance(one, str) else one for name, one in _by_name(self.data).items()
        }
        return {
            name: {
                key: _located(value, folder) if key in _MAY_BE_FILES else value for key, value in own.items()
            }
            for name, own in named.items()
        }

    def runs(self, folder: Path, backend: Any) -> Iterator[tuple[Run, str | None]]:
        """Each with the title of the run that it is an ablation of, if it is one."""
        unused = {*self.sweep, *(f"ablations.{name}" for name in self.ablations)}
        sources = {
            name: _located(written, folder) if isinstance(written, str) else _extending(written, folder)
            for name, written in _by_name(self.specs).items()
        }
        points: dict[str, list[Point]] = {}
        for name, source in sources.items():
            points[name] = list(self._points(source))
            limit_models(sum(map(len, points.values())) * (1 + len(self.ablations)), "The experiment")
        for name, source in sources.items():
            for point in points[name]:
                whole = Run.of(source, None, point, name, backend=backend)
                unused -= point.keys()
                yield whole, None
                tree = apply_overrides(resolve_spec(source), point)
                for ablation, changes in self.ablations.items():
                    if all(has_path(tree, path) for path in changes):
                        unused.discard(f"ablations.{ablation}")
                        yield (
                            Run.of(
                                source,
                                {**point, **changes},
                                None,
                                f"{whole.title}, {ablation}",
                                backend=backend,
                            ),
                            whole.title,
                        )
        if unused:
            raise SpecError(f"No spec of the experiment has the settings of {', '.join(sorted(unused))}.")

    def _points(self, source: Any) -> Iterator[Point]:
        tree = resolve_spec(source)
        return expand_grid(
            self.sweep,
            lambda path, chosen: self.sweep[path] if has_path(apply_overrides(tree, chosen), path) else None,
        )


def experiment_schema() -> dict[str, Any]:
    schema = Plan.model_json_schema()
    arguments = schema["properties"]["data"]["anyOf"][0]["additionalProperties"]["anyOf"][1]
    arguments |= {"properties": {name: {} for name in _READ_ARGUMENTS}, "additionalProperties": False}
    return schema


def _by_name(items: Mapping[str, Any] | list[str]) -> Mapping[str, Any]:
    if not isinstance(items, list):
        return items
    stems = [Path(one).stem for one in items]
    return dict(zip(stems if len(set(stems)) == len(items) else items, items, strict=True))


def _located(value: Any, folder: Path) -> Any:
    """A text that names a file beside the experiment is that file. Any other, such as a column, stays."""
    if isinstance(value, Mapping):
        return {key: _located(one, folder) for key, one in value.items()}
    found = Source.find(str(folder / value)) if isinstance(value, str) else None
    return str(folder / value) if found and Path(found.path) != folder else value


def _extending(spec: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    return {key: _located(value, folder) if key == "extends" else value for key, value in spec.items()}
