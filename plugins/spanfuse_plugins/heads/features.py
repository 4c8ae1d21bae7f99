"""The head of a spec that only encodes."""

from dataclasses import dataclass
from typing import ClassVar

from spanfuse.api import Array, Backend, Context, Forms, Head, Scorer, SpecError, Target, Views


@dataclass(frozen=True)
class EncodedColumns(Scorer):
    def scores(self, x: Views, backend: Backend) -> Array:
        return x.table(backend).dense()


class Features(Head):
    """Learn nothing, and give the encoded columns. It is the head of a spec that names none."""

    name: ClassVar[str] = "features"
    tasks: ClassVar[frozenset[str]] = frozenset({"factoring"})

    def check_task(self, task: str, path: str = "") -> None:
        if task not in self.tasks:
            raise SpecError(
                f"{path}: a head is required for {task}. A spec without one only gives factors, by `Factors`."
            )

    def check_views(self, forms: Forms) -> None:
        for name, form in forms.items():
            if form != "table":
                raise SpecError(
                    f"No encoder of this spec takes the view {name!r}, which is a {form}. The spec "
                    "`kernel-factors` takes matrices and `Sequences`."
                )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        return EncodedColumns()
