"""Sphinx's settings. The site is the README, the pages in this folder and the tutorials."""

import re
import shutil
from pathlib import Path

project = "spanfuse"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CONTRIBUTING.md",
    "docs/*.md",
    "tutorials/*.ipynb",
    "tutorials/README.md",
    "tutorials/*/README.md",
]
html_theme, html_title, html_show_copyright = "furo", "spanfuse", False

myst_heading_anchors = 4
# The tests run the notebooks. The site shows their stored outputs.
nb_execution_mode = "off"

default_role = "py:obj"
autodoc_default_options = {"members": True, "show-inheritance": True, "member-order": "bysource"}
autodoc_typehints, autodoc_inherit_docstrings = "none", False
# Types are written in words, which are no links.
napoleon_use_param, napoleon_use_rtype, napoleon_use_ivar = False, False, True
# Keeps the last character of names such as `classes_`.
strip_signature_backslash = True
toc_object_entries_show_parents = "hide"


def add_contents(app, name, source):
    """The rows of the README's table of pages, and the tutorials' table, become the site's navigation."""
    groups = []
    if name == "README":
        groups = [
            (title, re.findall(r"\]\((.*?)\)", row))
            for title, row in re.findall(r"^\| (.*?) \| (\[.*)", source[0], re.M)
        ]
    elif name == "tutorials/README":
        groups = [("Tutorials", re.findall(r"^\| \[.*?\]\((.*?)\)", source[0], re.M))]
    for title, pages in groups:
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {title}", *pages, "```", ""])


def escape_mathematics(app, what, name, obj, options, lines):
    """Docstrings write norms with bars, which reStructuredText would take for markup."""
    lines[:] = [re.sub(r"(`.*?`)|\|", lambda found: found[1] or r"\|", line) for line in lines]


def skip_foreign(app, what, name, obj, skip, options):
    """What pydantic and scikit-learn add to a class is described in their own manuals."""
    return True if name.startswith("model_") or name.endswith("_request") else None


def write_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", escape_mathematics)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("build-finished", write_index)
