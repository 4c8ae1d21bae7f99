"""Parse R's serialisation with rdata, into objects that keep all their attributes.

rdata's own conversion drops the names of factors and texts, merges columns of one name, and fails on a whole
file for one object. This module needs the extra `formats`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rdata.conversion import convert_char
from rdata.parser import DEFAULT_ALTREP_MAP, parse_data
from rdata.parser._xdr import ParserXDR

from spanfuse.api import DataError

WORKSPACE = re.compile(rb"RD[XAB][23]\r?\n")
# Types that rdata lacks and that hold no table, each with one that it has and that is stored alike: raw
# bytes, a package, the base namespace, and the mark of an unbound value, which most fitted models have.
_STAND_INS = {24: 9, 248: 249, 250: 253, 252: 253}
# In byte code, these types are not followed by a type of their own.
_BYTE_CODE = (2, 6, 21, 239, 240, 243, 244)
_PAIRS_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES = 239, 240


@dataclass(frozen=True)
class RValue:
    """An R object as it is stored."""

    stored: Any
    encoding: str

    @property
    def type(self) -> str:
        """R's name for the type of storage, such as "REAL" or "VEC"."""
        return str(self.stored.info.type.name)

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        """The attributes by name. They are also the slots of an S4 object."""
        return dict(self._inner(self.stored.attributes).items()) if self.stored.attributes else {}

    @property
    def classes(self) -> list[str]:
        return self.get("class") or []

    def get(self, attribute: str) -> Any:
        """Return an attribute's values as a list, or None."""
        found = self.attributes.get(attribute)
        return None if found is None or not found.is_vector else found.vector().tolist()

    @property
    def is_vector(self) -> bool:
        return self.type in ("LGL", "INT", "REAL", "STR")

    def vector(self) -> Any:
        """Return the plain values. NA is masked among integers, NaN among reals, and None among texts."""
        if self.type != "STR":
            return self.stored.value
        return np.array([self._text(one) for one in self.stored.value], dtype=object)

    def items(self) -> Iterator[tuple[str, "RValue"]]:
        """Yield the items of a list or a list of pairs, each with its name or ""."""
        if self.type == "VEC":
            names = self.get("names") or [""] * len(self.stored.value)
            for name, one in zip(names, self.stored.value, strict=True):
                yield name or "", self._inner(one)
        pair = self.stored
        while pair.info.type.name == "LIST":
            name = self._text(self._inner(pair.tag).stored.value) if pair.tag else ""
            yield name, self._inner(pair.value[0])
            pair = pair.value[1]

    def _inner(self, stored: Any) -> "RValue":
        return RValue(stored.referenced_object or stored, self.encoding)

    def _text(self, stored: Any) -> Any:
        text = convert_char(stored, default_encoding=self.encoding)
        return text.decode("cp1252", "replace") if isinstance(text, bytes) else text


class _Parser(ParserXDR):
    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> Any:
        if info_int not in _BYTE_CODE:
            content, at = self.file.getbuffer(), self.file.tell() + 3
            content[at] = _STAND_INS.get(content[at], content[at])
        info_int = _CALL_WITH_ATTRIBUTES if info_int == _PAIRS_WITH_ATTRIBUTES else info_int
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


def parse(content: bytes, encoding: str | None) -> RValue:
    """Return the object of an rds file, or the variables of a workspace as a list of pairs."""
    start = mark.end() if (mark := WORKSPACE.match(content)) else 0
    if not content.startswith(b"X\n", start):
        return RValue(parse_data(content).object, encoding or "utf-8")
    parser = _Parser(
        memoryview(content)[start + 2 :], expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
    )
    try:
        return RValue(parser.parse_all().object, encoding or "utf-8")
    except (AssertionError, KeyError, NotImplementedError, RecursionError, ValueError) as error:
        if not parser.file.read(1):
            raise
        raise DataError(
            f"it holds an object that the package rdata cannot parse ({error!r}). In R, save each table "
            "alone, by saveRDS"
        ) from error
