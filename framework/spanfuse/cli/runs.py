"""A spec with the command line's overrides."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import spanfuse
from spanfuse.errors import SpecError
from spanfuse.progress import Progress
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.spec import Spec

if TYPE_CHECKING:
    from spanfuse.estimators.base import SpecEstimator


@dataclass(frozen=True)
class Run:
    spec: str
    overrides: dict[str, Any]
    seed: int
    backend: str
    built: Spec

    @classmethod
    def checked(cls, spec: str, settings: list[str] | None, seed: int = 0, backend: str = "numpy") -> "Run":
        overrides = {}
        for setting in settings or ():
            path, _, value = setting.partition("=")
            if not value:
                raise SpecError(f"--set takes PATH=VALUE, as in head.C=10, not {setting!r}.")
            overrides[path.strip()] = parse_yaml(value, f"--set {path}")
        load_backend(backend)
        try:
            return cls(spec, overrides, seed, backend, load_spec(spec, overrides))
        except SpecError as error:
            message = str(error)
            raise SpecError(
                f"--set on {spec}{message.removeprefix('overrides')}"
                if message.startswith("overrides")
                else message
            ) from None

    def estimator(self, task: str, progress: Progress, **defaults: Any) -> "SpecEstimator":
        cls = spanfuse.Classifier if task == "classification" else spanfuse.Regressor
        return cls(
            self.spec,
            defaults | self.overrides,
            random_state=self.seed,
            backend=self.backend,
            verbose=progress,
        )
