"""From a plan to its sources: the files in their dialect, objects in memory, and those of each view."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spanfuse.errors import DataError, listed, option
from spanfuse.io.plan import ReadingPlan, Words, as_words
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.files import Source, SourceFiles
from spanfuse.io.sources.opening import parts_of

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
VIEW_OPTIONS = {"table": "views", "similarity": "similarity", "dissimilarity": "dissimilarity"}
"""The option that gives a view of each form."""


@dataclass(frozen=True)
class ViewSource:
    """Where a view comes from: a `source` or, without one, some `columns` of the main table."""

    name: str
    form: str
    source: Source | None
    columns: Words = ()


def open_files(plan: ReadingPlan) -> SourceFiles:
    """Check the plan's dialect, and return the files that are read in it."""
    separator = _SEPARATORS.get(plan.separator or "", plan.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise DataError(
            f"{option('separator')} takes one character, or one of {listed(_SEPARATORS)}; not {separator!r}."
        )
    if plan.decimal not in (None, ".", ","):
        raise DataError(f"{option('decimal')} takes . or , and not {plan.decimal!r}.")
    try:
        encoding = plan.encoding and codecs.lookup(plan.encoding).name
    except LookupError:
        advice = "Try cp1251, shift_jis or utf-16-le."
        raise DataError(f"{option('encoding')}: there is no {plan.encoding!r}. {advice}") from None
    skipped = _skipped_lines(plan.skip_lines)
    dialect = Dialect(plan.reader, separator, plan.header, encoding, plan.decimal, plan.missing, skipped)
    paths = [Source.of(str(one)).path for one in (plan.data, plan.test) if isinstance(one, str | os.PathLike)]
    return SourceFiles(dialect, paths)


def open_source(files: SourceFiles, given: Any, role: str) -> Source:
    """Return the source for a path, or for an object that a reader knows. `role` names that in messages."""
    if isinstance(given, str | os.PathLike):
        return Source.of(str(given))
    if (parts := parts_of(given)) is None:
        raise DataError(
            f"`read` takes a file's path as {role}, not a {type(given).__name__}. Pass that to `evaluate` as "
            "it is, and put several tables together with Views."
        )
    files.add(title := f"<{type(given).__name__} of {role}>", parts)
    return Source(title)


def open_views(files: SourceFiles, plan: ReadingPlan) -> Iterator[ViewSource]:
    """Yield the views that the plan names."""
    names = [*plan.views, *plan.similarity, *plan.dissimilarity]
    for form, argument in VIEW_OPTIONS.items():
        for name, given in getattr(plan, argument).items():
            if names.count(name) > 1:
                raise DataError(f"Two views are named {name!r}.")
            if form == "table" and names_columns(given):
                yield ViewSource(name, form, None, as_words(given))
            else:
                yield ViewSource(name, form, open_source(files, given, f"view {name}"))


def names_columns(given: Any) -> bool:
    """Return whether a table is given as columns of the main one, and not as a file or an object."""
    if isinstance(given, str | os.PathLike):
        return Source.find(str(given)) is None
    return len(getattr(given, "shape", ())) < 2 and parts_of(given) is None


def paths_by_view(main: Source | None, views: list[ViewSource]) -> dict[str, str]:
    """Return the path of each view that has a file, and that of the main table under ""."""
    sources = {"": main, **{view.name: view.source for view in views}}
    return {name: source.path for name, source in sources.items() if source}


def input_paths(plan: ReadingPlan, *others: object) -> list[str]:
    """Return every file that a command may read, so that no output goes over one."""
    views = [*plan.views.values(), *plan.similarity.values(), *plan.dissimilarity.values()]
    roles = [text for texts in plan.roles().values() for text in texts]
    texts = [plan.data, *views, *roles, plan.test, *plan.test_target, *plan.test_views.values(), *others]
    return [found.path for text in texts if text and (found := Source.find(str(text)))]


def _skipped_lines(values: Words) -> dict[str, list[range]]:
    skipped: dict[str, list[range]] = {}
    for value in values:
        path, _, lines = value.rpartition("=")
        if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", lines):
            raise DataError(
                f"{option('skip_lines')} takes line numbers, as in 1-3,7 or FILE=2, not {value!r}."
            )
        ends = [[int(end) for end in span.split("-")] for span in lines.split(",")]
        skipped.setdefault(path and Source.of(path).path, []).extend(
            range(one[0], one[-1] + 1) for one in ends
        )
    return skipped
