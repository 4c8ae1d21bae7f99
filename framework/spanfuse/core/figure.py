"""Figures that belong to no window. Importing this needs Matplotlib."""

import io

from spanfuse.errors import MissingExtraError

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise MissingExtraError.of("plots", "Plots need Matplotlib") from None


class Plot(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
