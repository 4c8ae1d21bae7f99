"""The trial of codebooks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spanfuse.api import Code, Codebook, Pilot
from spanfuse.testing.assertions import require, require_type
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial


class CodebookTrial(Trial[Codebook]):
    checks = (*Trial.checks, "save-and-load", "backends")

    @classmethod
    def examples(cls, component: Codebook, given: Given) -> Iterator[tuple[str, Any]]:
        for n_classes in (2, 3, 7):
            labels = np.arange(12 * n_classes) % n_classes
            noise = np.random.default_rng(0).standard_normal((len(labels), n_classes))
            pilot = Pilot(np.eye(n_classes)[labels] + noise / 2, labels, np.ones(len(labels)))
            yield f"with {n_classes} classes", {"n_classes": n_classes, "pilot": pilot}
        yield "with 4 classes and a pilot that gives None", {"n_classes": 4, "pilot": None}

    def call(self, n_classes: int, pilot: Pilot | None) -> Any:
        return self.component.design(n_classes, self.ctx, lambda: pilot)

    def verify(self, result: Any) -> None:
        require_type(result, Code, "what design returns")
        matrix, backend, n_classes = result.matrix, self.ctx.backend, self.example["n_classes"]
        require(len(matrix) == n_classes, f"the code has {len(matrix)} rows", "Give each class one")
        for label, scores in enumerate(backend.to_numpy(result.decode(backend.asarray(matrix), backend))):
            require(
                scores[label] > np.delete(scores, label).max(),
                f"under the decoder {result.decoder!r}, the word of class {label} does not decode to it",
                "Give the words equal lengths, or choose another decoder",
            )
