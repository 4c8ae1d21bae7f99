"""The checks of codebooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Codebook
from spanfuse.tasks.code import Code
from spanfuse.tasks.softmax import Pilot
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial, context, reloaded
from spanfuse.testing.verdicts import require, require_same, require_type


@dataclass(frozen=True)
class CodebookTrial(Trial[Codebook]):
    n_classes: int
    has_pilot: bool

    method = "design"
    checks = (*Trial.checks, "save-and-load", "backends")

    @classmethod
    def all_of(cls, component: Codebook, given: Given) -> Sequence[Self]:
        return [cls(component, given, *case) for case in ((2, True), (3, True), (4, False), (7, True))]

    @property
    def label(self) -> str:
        return f"with {self.n_classes} classes" + ("" if self.has_pilot else " and a pilot that gives None")

    def arguments(self, ctx: Context) -> dict[str, Any]:
        labels = np.arange(12 * self.n_classes) % self.n_classes
        noise = np.random.default_rng(0).standard_normal((len(labels), self.n_classes))
        pilot = Pilot(np.eye(self.n_classes)[labels] + noise / 2, labels, np.ones(len(labels)))
        return {"n_classes": self.n_classes, "ctx": ctx, "pilot": pilot if self.has_pilot else None}

    def call(self, arguments: dict[str, Any]) -> Any:
        return super().call({**arguments, "pilot": lambda: arguments["pilot"]})

    def verify(self, result: Any, ctx: Context) -> None:
        require_type(result, Code, "what design returns")
        matrix, backend = result.matrix, ctx.backend
        require(len(matrix) == self.n_classes, f"the code has {len(matrix)} rows", "Give each class one")
        decoded = backend.to_numpy(result.decode(backend.asarray(matrix), backend))
        rivals = np.where(np.eye(len(matrix), dtype=bool), -np.inf, decoded).max(axis=1)
        lost = np.flatnonzero(~(decoded.diagonal() > rivals))
        require(
            not len(lost),
            f"under the decoder {result.decoder!r}, the word of class {lost[:1].sum()} does not decode to it",
            "Give the words equal lengths, or choose another decoder",
        )

    def check_save_and_load(self) -> None:
        ctx = context()
        code = self.run(ctx)
        before, after = (self.observe(one, ctx.backend) for one in (code, reloaded(code)))
        require_same(before, after, 0, "after saving and loading", "Keep all state in the fields of the Code")
