"""The values of the options about data, checked."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spanfuse.errors import DataError, listed
from spanfuse.io.options import Joining, Reading, Roles
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.files import Source, SourceFiles

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ViewFlag:
    name: str
    form: str
    text: str
    """A source or, for a table, some of DATA's columns."""

    @property
    def source(self) -> Source | None:
        return Source.find(self.text) if self.form == "table" else Source.of(self.text)


def view_flags(joining: Joining) -> list[ViewFlag]:
    flags: list[ViewFlag] = []
    for option, form in (("view", "table"), ("similarity", "similarity"), ("dissimilarity", "dissimilarity")):
        for value in getattr(joining, option) or ():
            name, _, text = value.partition("=")
            if not (name and text):
                raise DataError(f"--{option} takes NAME=FILE, not {value!r}.")
            if any(flag.name == name for flag in flags):
                raise DataError(f"Two views are named {name!r}.")
            flags.append(ViewFlag(name, form, text))
    return flags


def input_paths(joining: Joining, roles: Roles, *others: object) -> list[str]:
    """Every file that a command may read."""
    texts = [
        *(flag.text for flag in view_flags(joining)),
        roles.target,
        roles.groups,
        roles.time,
        roles.split,
        roles.strata,
        roles.event and roles.event.partition("=")[0],
        *others,
    ]
    return [found.path for text in texts if text and (found := Source.find(str(text)))]


def paths_by_view(data: str | None, joining: Joining) -> dict[str, str]:
    """The file of each view that has one, and DATA's under ""."""
    sources = {"": Source.find(data or ""), **{flag.name: flag.source for flag in view_flags(joining)}}
    return {name: source.path for name, source in sources.items() if source}


def files_for(
    reading: Reading,
    main: Iterable[str | None],
    missing: Sequence[str] = (),
) -> SourceFiles:
    separator = _SEPARATORS.get(reading.separator or "", reading.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise DataError(
            f"--separator takes one character, or one of {listed(_SEPARATORS)}; not {separator!r}."
        )
    if reading.decimal not in (None, ".", ","):
        raise DataError(f"--decimal takes . or , and not {reading.decimal!r}.")
    try:
        encoding = reading.encoding and codecs.lookup(reading.encoding).name
    except LookupError:
        raise DataError(
            f"--encoding: there is no {reading.encoding!r}. Try cp1251, shift_jis or utf-16-le."
        ) from None
    dialect = Dialect(
        reading.reader,
        separator,
        reading.header,
        encoding,
        reading.decimal,
        [*missing, *(reading.missing or ())],
        _skipped(reading.skip_lines or []),
    )
    return SourceFiles(dialect, [Source.of(text).path for text in main if text])


def relabelling(values: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for value in values:
        for one in value.split(",") if value.count("=") == value.count(",") + 1 else [value]:
            # From the right unless the new label is the one with an =, as in high=>=50.
            old, is_pair, new = one.rpartition("=") if re.match(r"[<>]?=", one) else one.partition("=")
            if not (old.strip() and is_pair):
                raise DataError(f"--relabel takes OLD=NEW, not {value!r}.")
            pairs[old.strip()] = new.strip()
    return pairs


def _skipped(values: list[str]) -> dict[str, list[range]]:
    skipped: dict[str, list[range]] = {}
    for value in values:
        path, _, lines = value.rpartition("=")
        if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", lines):
            raise DataError(f"--skip-lines takes line numbers, as in 1-3,7 or FILE=2, not {value!r}.")
        ends = [[int(end) for end in span.split("-")] for span in lines.split(",")]
        skipped.setdefault(path and Source.of(path).path, []).extend(
            range(one[0], one[-1] + 1) for one in ends
        )
    return skipped
