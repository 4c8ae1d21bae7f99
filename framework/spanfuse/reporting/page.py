"""The report as HTML: one file, with no script and nothing to fetch."""

import io
import re
import threading
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import printable

_HYPHENATED_NUMBER = re.compile(r"(\d[\d.]*e-\d+)")
_FIGURES = re.compile(r"([-+()\d.,e% ]|to|inf)+")
_LONG_WORD = re.compile(r"[^\s=]{30}")

# Matplotlib's settings are the process's, so one figure at a time may change and restore them.
_DRAWING = threading.Lock()


def rendered(**content: Any) -> str:
    templates = Environment(loader=PackageLoader("spanfuse.reporting"), autoescape=True, trim_blocks=True)
    templates.filters |= {"text": printable, "prose": _prose, "svg": _svg, "cell_class": _cell_class}
    return templates.get_template("report.html").render(content)


def _prose(text: object) -> Markup:
    """A browser would break a line at the hyphen of 1e-06."""
    parts = enumerate(_HYPHENATED_NUMBER.split(printable(text)))
    return Markup().join(
        Markup('<span class="n">{}</span>').format(one) if at % 2 else one for at, one in parts
    )


def _cell_class(text: object) -> Markup:
    """Figures stay on one line. Only a cell with a very long word may break inside words."""
    if _FIGURES.fullmatch(str(text)) and len(str(text)) < 50:
        return Markup(' class="n"')
    return Markup(' class="long"' if _LONG_WORD.search(str(text)) else "")


def _svg(figure: Any, title: str) -> Markup:
    import matplotlib

    drawing = io.StringIO()
    # The browser draws the text in its own fonts, so it is no matter if Matplotlib's lack a glyph.
    with (
        _DRAWING,
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": title, "svg.image_inline": True}),
        silence_warnings("Glyph|Matplotlib currently does not support"),
    ):
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = drawing.getvalue()
    # Inside HTML, SVG needs no namespaces, and the groups' ids would repeat from plot to plot.
    opening, _, rest = svg[svg.index("<svg") :].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    return Markup(
        f'{opening} role="img" aria-label="{escape(title)}">' + re.sub(r'<g id="[^"]*"', "<g", rest)
    )
