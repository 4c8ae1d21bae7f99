"""What an experiment's file says, and the models that it comes to."""

import inspect
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
)

from spanfuse.core.grids import limit_models
from spanfuse.core.notes import warn
from spanfuse.errors import DataError, SpecError, choices, option
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.metrics import is_for_another_task
from spanfuse.evaluation.models import Run, contenders
from spanfuse.inputs.dataset import Dataset
from spanfuse.io.reading import read
from spanfuse.io.sources.bundled import is_bundled
from spanfuse.io.sources.files import Source
from spanfuse.specs.nodes import Origin, from_data, from_file, validate_node
from spanfuse.specs.overrides import apply_overrides
from spanfuse.specs.resolve import resolve_spec
from spanfuse.specs.search import has_path, points, read_entries

_READ_ARGUMENTS = [name for name in inspect.signature(read).parameters if name != "like"]
_MAY_BE_FILES = {
    *(
        "data",
        "target",
        "groups",
        "sites",
        "time",
        "split",
        "event",
        "cause",
        "entry",
        "strata",
        "test",
        "test_target",
    ),
    *("views", "similarity", "dissimilarity", "test_views"),
}


class DataPlan(BaseModel):
    """One data set. Its other keys are the arguments of `read`."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    test_rows: PositiveFloat | None = None
    """In place of folds, each seed draws this many rows for testing or, under 1, this share. In time, they
    are the latest."""
    training_rows: PositiveFloat | None = None
    """Each fit gets only this many of its training rows or, up to 1, this share."""
    specs: dict[str, str | dict[str, Any] | None] = {}
    """By name, what stands in for one of the experiment's specs on this data set. Null leaves it out."""
    overrides: dict[str, Any] = {}
    """By path, the overrides of every spec on this data set."""
    published: dict[str, float] = {}
    """By model, a published score under the first metric, which the table shows beside ours."""
    source: str | None = None
    """Where the file comes from. With this, a data set whose file is missing is skipped with a warning."""


class Curves(BaseModel):
    """Sweeps over the data. Each varies one thing, on the same folds."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    training_rows: list[PositiveFloat] = []
    """The numbers of rows to train on or, up to 1, their shares."""
    absent: list[Annotated[float, Field(ge=0, lt=1)]] = []
    """The chances that a view is struck out of a row."""
    noise: list[NonNegativeFloat] = []
    """The deviations of added noise, in those of each column."""


class Plan(BaseModel):
    """Specs, their ablations and their sweeps, on the same folds of each data set."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, title="spanfuse experiment")

    data: dict[str, str | DataPlan] | list[str] = Field(min_length=1)
    """By name, a file or bundled set, or the arguments of `read`. Paths start at the experiment's folder."""
    specs: dict[str, str | dict[str, Any]] | list[str] = Field(min_length=1)
    """By name, a shipped spec, a YAML file, or the spec itself. Differences are from the first."""
    ablations: dict[str, dict[str, Any]] = {}
    """By name, overrides by path. Each gives a further row for each spec that has all its settings."""
    sweep: dict[str, list[Any]] = {}
    """By path, the values to try. A spec gets a row for each combination of those settings that it has."""
    curves: Curves = Curves()
    """Sweeps over the data, each of which ends in a curve."""
    metrics: list[str] | dict[str, str] = []
    """Each data set is scored by those that suit its task. By default accuracy, r2, harrell_c or
    adjusted_rand. A mapping gives them other names."""
    seeds: PositiveInt | list[int] = 1
    """How many seeds from 0 up, or the seeds themselves."""
    cv: int | str | None = None
    """The number of folds, or loo or logo. By default there are five or, with sites, one for each."""
    trials: NonNegativeInt = 20
    """How many settings a spec with a `search` tries inside each fold. With 0, no spec is tuned."""
    _objects: dict[str, Any] = PrivateAttr(default_factory=dict)
    """What Python gave and no file can hold, by the text that stands for it."""

    @classmethod
    def of(cls, source: str | os.PathLike[str] | Mapping[str, Any]) -> "Plan":
        """Read and check an experiment from its file, or from the same content as a dict."""
        objects: dict[str, Any] = {}
        if isinstance(source, Mapping):
            written = {key: _without_objects(key, value, objects) for key, value in source.items()}
            node = from_data(written, Origin("experiment"))
        else:
            node = from_file(Path(source))
        plan = validate_node(cls, node, "")
        plan._objects = objects
        for name, one in plan.data_sets().items():
            for key in (one.model_extra or {}).keys() - _READ_ARGUMENTS:
                valid = choices(key, [*_READ_ARGUMENTS, *DataPlan.model_fields])
                raise node.value["data"].error(f"data.{name}", f"no argument {key!r}. {valid}")
        return plan

    def data_sets(self, only: Sequence[str] = ()) -> dict[str, DataPlan]:
        """Return the data sets by name: all, or those whose names hold the words of one of `only`."""
        every, wanted = _by_name(self.data), set[str]()
        for words in only:
            if not (
                found := {name for name in every if re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", name)}
            ):
                raise DataError(f"No data set has {words!r} in its name. {choices(words, every)}")
            wanted |= found
        chosen = {name: one for name, one in every.items() if name in wanted or not only}
        return {
            name: DataPlan.model_validate({"data": one}) if isinstance(one, str) else one
            for name, one in chosen.items()
        }

    def at_hand(self, only: Sequence[str], folder: Path) -> dict[str, DataPlan]:
        """Return those `data_sets` that can run, and say where to get the files of the others."""
        found, lacks = {}, dict[str, None]()
        for name, one in self.data_sets(only).items():
            file = str((one.model_extra or {}).get("data"))
            if one.source and not (is_bundled(file) or Source.find(str(folder / file))):
                lacks[f"there is no file {folder / file.partition(':')[0]}. {one.source}"] = None
            else:
                found[name] = one
        if not found:
            raise DataError(
                "\n".join([f"No data set can run. Give their files' folder as {option('folder')}:", *lacks])
            )
        for lack in lacks:
            warn(f"some data is skipped, since {lack}")
        return found

    def read(self, one: DataPlan, folder: Path) -> Dataset:
        """Return one of the `data_sets`."""
        arguments = _located(one.model_extra, folder, _MAY_BE_FILES)
        if not isinstance(source := arguments.get("data"), str) or source not in self._objects:
            return read(**arguments)
        given = self._objects[source]
        if isinstance(given, tuple) and len(given) in (2, 3):
            return Dataset.of(*given)
        if not isinstance(given, Dataset):
            raise DataError(
                "A data set is a file, (X, y), (X, y, groups) or what `read` returned, "
                f"not a {type(given).__name__}."
            )
        return Dataset.of(given, None)

    def metrics_for(self, data: Dataset, most: int | None = None) -> list[Any] | dict[str, Any]:
        """Return those metrics that may suit the data's task, as `evaluate` takes them."""
        given = self.metrics.items() if isinstance(self.metrics, dict) else enumerate(self.metrics)
        own = [
            (str(key), self._objects.get(one, one))
            for key, one in given
            if not is_for_another_task(one, data.task)
        ]
        return dict(own[:most]) if isinstance(self.metrics, dict) else [one for _, one in own[:most]]

    def runs(self, data: DataPlan, folder: Path, backend: Any) -> Iterator[tuple[Contender, str | None]]:
        """Yield each model of a data set and, for an ablation, the title of the whole model."""
        unused = {*self.sweep, *(f"ablations.{name}" for name in self.ablations)}
        sweep, grid = read_entries(from_data(self.sweep, Origin("sweep")).value, "")[0], list[Any]()
        rivals, specs = {}, _by_name(self.specs)
        for name in data.specs.keys() - specs.keys():
            raise SpecError(
                f"A data set replaces the spec {name!r}, which the experiment lacks. {choices(name, specs)}"
            )
        for name, written in {**specs, **data.specs}.items():
            if isinstance(written, str) and written in self._objects:
                (rivals[name],) = contenders({name: self._objects[written]}, backend=backend)
                grid.append((name, None, {}, None))
            elif written is not None:
                source = _located(written, folder, {"extends"})
                start = apply_overrides(resolve_spec(source), data.overrides)
                grid += [(name, source, point, tree) for point, tree in points(start, sweep)]
                limit_models(len(grid) * (1 + len(self.ablations)), "The experiment")
        for name, source, point, tree in grid:
            if name in rivals:
                yield rivals[name], None
                continue
            whole = Run.of(source, data.overrides, point, name, backend=backend)
            unused -= point.keys()
            yield whole, None
            for ablation, changes in self.ablations.items():
                if all(has_path(tree, path) for path in changes):
                    unused.discard(f"ablations.{ablation}")
                    title, overrides = f"{whole.title}, {ablation}", data.overrides | point | changes
                    yield Run.of(source, overrides, None, title, backend=backend), whole.title
        if unused and None not in data.specs.values():
            raise SpecError(f"No spec of the experiment has the settings of {', '.join(sorted(unused))}.")


def experiment_schema() -> dict[str, Any]:
    """Return the JSON Schema of an experiment's file."""
    schema = Plan.model_json_schema()
    data = schema["$defs"]["DataPlan"]
    data |= {
        "properties": {name: {} for name in _READ_ARGUMENTS} | data["properties"],
        "additionalProperties": False,
    }
    return schema


def _without_objects(key: str, value: Any, objects: dict[str, Any]) -> Any:
    """Move the arrays, estimators and functions under a key to `objects`, and leave texts in their places."""

    def stand_in(item: Any) -> Any:
        if isinstance(item, str | os.PathLike | Mapping):
            return os.fspath(item) if isinstance(item, os.PathLike) else item
        objects[text := f"<{key} {len(objects)}>"] = item
        return text

    if key not in ("data", "specs", "metrics") or not isinstance(value, Mapping | list):
        return value
    if isinstance(value, Mapping):
        return {name: stand_in(item) for name, item in value.items()}
    if key != "metrics" and not all(isinstance(item, str | os.PathLike) for item in value):
        raise SpecError(f"experiment, {key}: a list holds only files and names. Name the others in a dict.")
    return list(map(stand_in, value))


def _by_name(items: Mapping[str, Any] | list[str]) -> Mapping[str, Any]:
    if not isinstance(items, list):
        return items
    stems = [Path(one).stem for one in items]
    return dict(zip(stems if len(set(stems)) == len(items) else items, items, strict=True))


def _located(value: Any, folder: Path, keys: Container[str] | None = None) -> Any:
    """Make a path of a text that names a file beside the experiment. Any other, such as a column, stays.

    In a mapping that is done to the values under `keys`, or to all.
    """
    if isinstance(value, Mapping):
        return {key: _located(one, folder) if not keys or key in keys else one for key, one in value.items()}
    if isinstance(value, list):
        return [_located(one, folder) for one in value]
    found = Source.find(str(folder / value)) if isinstance(value, str) else None
    return str(folder / value) if found and Path(found.path) != folder else value
