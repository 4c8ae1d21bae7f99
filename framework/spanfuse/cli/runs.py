"""A spec with the command line's overrides."""

import itertools
import json
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import spanfuse
from spanfuse.cluster import cluster_threads
from spanfuse.contracts.component import plain
from spanfuse.errors import SpecError
from spanfuse.estimators.hardware import usable_backend
from spanfuse.progress import Progress, ShownProgress
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.space import Space
from spanfuse.specs.spec import Spec

if TYPE_CHECKING:
    from spanfuse.cli.data.training import Dataset
    from spanfuse.estimators.base import SpecEstimator


@dataclass(frozen=True)
class Run:
    spec: str
    overrides: dict[str, Any]
    varied: dict[str, Any]
    """The overrides that come from --vary."""
    backend: str
    built: Spec

    @classmethod
    def checked(
        cls,
        spec: str,
        settings: list[str] | None,
        backend: str = "numpy",
        varied: dict[str, Any] | None = None,
    ) -> "Run":
        overrides = {}
        for setting in settings or ():
            path, _, value = setting.partition("=")
            if not value:
                raise SpecError(f"--set takes PATH=VALUE, as in head.C=10, not {setting!r}.")
            overrides[path.strip()] = parse_yaml(value, f"--set {path}")
        varied = varied or {}
        if twice := overrides.keys() & varied.keys():
            raise SpecError(f"{min(twice)} is given to both --set and --vary.")
        # On a cluster, it is the workers that need the device.
        (load_backend if cluster_threads() else usable_backend)(backend)
        try:
            built = load_spec(spec, overrides | varied)
        except SpecError as error:
            message = str(error)
            flag = " or ".join(flag for flag, used in (("--set", overrides), ("--vary", varied)) if used)
            raise SpecError(
                f"{flag} on {spec}{message.removeprefix('overrides')}"
                if message.startswith("overrides")
                else message
            ) from None
        return cls(
            spec, overrides | varied, {path: plain(value) for path, value in varied.items()}, backend, built
        )

    @property
    def title(self) -> str:
        return " ".join([self.spec, *(f"{path}={written(value)}" for path, value in self.varied.items())])

    def space(self) -> Space:
        space = Space.of(self.spec, self.overrides)
        if not space.dimensions:
            raise SpecError(
                f"{self.spec} has nothing to search{' that --set leaves free' if self.overrides else ''}. "
                "Declare a space in a spec file, as in `search: {head.C: {low: 0.1, high: 100, log: true}}`."
            )
        return space

    def estimator(self, task: str, seed: int, progress: Progress, **defaults: Any) -> "SpecEstimator":
        cls = spanfuse.Classifier if task == "classification" else spanfuse.Regressor
        # Resolved, since a worker may not have the YAML file.
        spec, unset = self.built.settings(), {key: defaults[key] for key in defaults.keys() - self.overrides}
        return cls(spec, unset, random_state=seed, backend=self.backend, verbose=progress)

    def fitted(self, data: "Dataset", seed: int, arguments: dict[str, Any]) -> "SpecEstimator":
        """On all the rows that are no test rows, and with a record of how they were read."""
        rows = np.arange(len(data.y)) if data.is_test is None else np.flatnonzero(~data.is_test)
        model = self.estimator(data.task, seed, ShownProgress()).set_params(**arguments)
        model.fit(data.X if data.is_test is None else data.X[rows], data.y[rows], **data.extras(rows))
        model._model = replace(
            model._model, reading={**data.reading, "spec": self.title, "n_rows": len(rows)}
        )
        return model


def variants(options: list[str] | None) -> list[dict[str, Any]]:
    """Every combination of the values given to --vary."""
    values_of: dict[str, list[Any]] = {}
    for option in options or ():
        path, _, text = (part.strip() for part in option.partition("="))
        # As one YAML list, so that commas inside braces do not separate values.
        values = parse_yaml(f"[{text}]", f"--vary {path}")
        if not (path and values and isinstance(values, list)):
            raise SpecError(f"--vary takes PATH=VALUE,VALUE, as in head.C=1,10, not {option!r}.")
        if path in values_of:
            raise SpecError(f"{path} is given to --vary twice. List all its values in one.")
        values_of[path] = values
    return [dict(zip(values_of, values, strict=True)) for values in itertools.product(*values_of.values())]


def written(value: object) -> str:
    """A setting's value, as --set would take it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
