"""The margins that `smo` and `admm` are written for."""

from spanfuse.api import SpecError
from spanfuse.problems import CoupledMargins, Margins, SeparateMargins


def require_known(margins: Margins, solver: str) -> None:
    """Both solvers read the bounds and targets directly, and so would not see another loss."""
    methods = Margins.__abstractmethods__
    for known in (SeparateMargins, CoupledMargins):
        if all(getattr(type(margins), name) is getattr(known, name) for name in methods):
            return
    raise SpecError(
        f"The solver {solver!r} knows only the losses of SeparateMargins and CoupledMargins, and "
        f"{type(margins).__name__} has its own. Use a general solver such as clarabel."
    )
