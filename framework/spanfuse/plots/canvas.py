"""Figures that belong to no window, and users' text made safe for them."""

import io
import math
from collections.abc import Iterator, Mapping
from typing import Any

from spanfuse.errors import MissingExtraError, NothingToPlotError, printable
from spanfuse.robustness.trial import checked_model

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise MissingExtraError.of("plots", "Plots need Matplotlib") from None

BLUE, ORANGE, GREY = "#2166ac", "#d6604d", "#999999"
_WIDTH, _MOST_CHARACTERS = 8.0, 40


class Plot(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panels(count: int, height: float = 2.8, most_abreast: int = 3) -> tuple[Plot, list[Any]]:
    down = math.ceil(count / most_abreast)
    abreast = math.ceil(count / down)
    figure = Plot(figsize=(_WIDTH, height * down), layout="constrained")
    axes = [figure.add_subplot(down, abreast, at + 1) for at in range(count)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.tick_params(labelsize=9)
    return figure, axes


def whole_ticks(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True)


def literal(text: object) -> str:
    """Shortened, and with no dollar sign left to open a formula."""
    shown = printable(text)
    cut = shown if len(shown) <= _MOST_CHARACTERS else f"{shown[: _MOST_CHARACTERS - 11]}…{shown[-10:]}"
    return cut.replace("$", r"\$")


def entitle(axes: Any, *parts: object) -> None:
    axes.set_title(": ".join(literal(part) for part in parts if part != ""), fontsize=10)


def reports_with(model: object, key: str, owner: str) -> list[tuple[str, Mapping[str, Any]]]:
    """Those of the model and of its members that have this key, each with the member's name."""

    def walk(name: str, report: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        if report.get(key):
            yield name, report
        for member, own in report.get("members", {}).items():
            yield from walk(f"{name}, {member}" if name else member, own)

    found = list(walk("", checked_model(model).report_))
    if not found:
        raise NothingToPlotError(f"This plot is for {owner}, and this model reports no {key!r}.")
    return found
