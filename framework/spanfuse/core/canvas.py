"""What every plot is drawn on."""

import math
from typing import Any, ClassVar

from spanfuse.errors import printable

_WIDTH, _MOST_CHARACTERS = 8.0, 40


class Canvas:
    """A Matplotlib figure in the report's style, with users' text made safe for it.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
        What `panels` draws on.
    BLUE, ORANGE, GREY : str
        The report's colours.
    """

    BLUE: ClassVar[str] = "#2166ac"
    ORANGE: ClassVar[str] = "#d6604d"
    GREY: ClassVar[str] = "#999999"

    def __init__(self) -> None:
        from spanfuse.core.figure import Plot

        self.figure = Plot(layout="constrained")

    def panels(self, count: int, height: float = 2.8, most_abreast: int = 3) -> list[Any]:
        """`count` axes in a grid, each `height` inches high."""
        down = math.ceil(count / most_abreast)
        self.figure.set_size_inches(_WIDTH, height * down)
        axes = [self.figure.add_subplot(down, math.ceil(count / down), at + 1) for at in range(count)]
        for one in axes:
            one.spines[["top", "right"]].set_visible(False)
            one.tick_params(labelsize=9)
        return axes

    def entitle(self, axes: Any, *parts: object) -> None:
        """Give a panel a title of those parts that are not empty."""
        axes.set_title(": ".join(self.literal(part) for part in parts if part != ""), fontsize=10)

    @staticmethod
    def literal(text: object) -> str:
        """The text shortened, and with no dollar sign left to open a formula."""
        shown = printable(text)
        cut = shown if len(shown) <= _MOST_CHARACTERS else f"{shown[: _MOST_CHARACTERS - 11]}…{shown[-10:]}"
        return cut.replace("$", r"\$")

    @staticmethod
    def whole_ticks(axis: Any) -> None:
        """Put an axis's ticks on whole numbers."""
        axis.get_major_locator().set_params(integer=True)
