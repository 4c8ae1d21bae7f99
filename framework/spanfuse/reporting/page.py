"""The report as HTML: one file, with no script and nothing to fetch."""

import io
import re
import warnings
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from spanfuse.errors import printable


def rendered(**content: Any) -> str:
    templates = Environment(loader=PackageLoader("spanfuse.reporting"), autoescape=True, trim_blocks=True)
    templates.filters |= {"text": printable, "svg": _svg}
    return templates.get_template("report.html").render(content)


def _svg(figure: Any, title: str) -> Markup:
    import matplotlib

    drawing = io.StringIO()
    # The browser draws the text in its own fonts, so it is no matter if Matplotlib's lack a glyph.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": title, "svg.image_inline": True}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = drawing.getvalue()
    # Inside HTML, SVG needs no namespaces, and the groups' ids would repeat from plot to plot.
    opening, _, rest = svg[svg.index("<svg") :].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    return Markup(
        f'{opening} role="img" aria-label="{escape(title)}">' + re.sub(r'<g id="[^"]*"', "<g", rest)
    )
