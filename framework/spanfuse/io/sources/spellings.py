"""Whether two columns hold the same ids, perhaps spelt in two ways."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from spanfuse.core.arrays import Texts
from spanfuse.errors import DataError, option

Parts = tuple[str, ...]
"""An id's runs of letters and of digits."""
Shorten = Callable[[Texts], Texts]
"""From ids to the parts of them that count in a join."""

_MOST_PARTS = 16
_PART = re.compile(r"[^\W\d_]+|\d+")


@dataclass(frozen=True)
class Match:
    """For the rows of both columns, keys that are equal where the ids correspond."""

    ours: Texts
    theirs: Texts
    cause: str = ""
    """How the ids differ. Empty if they are typed alike."""
    is_sure: bool = True
    """A prefix or suffix may tell two samples apart, as in P1-tumour and P1-normal."""

    @property
    def n_shared(self) -> int:
        return len(set(self.ours) & set(self.theirs))

    @property
    def holds_for_most(self) -> bool:
        return self.n_shared > min(len(set(self.ours)), len(set(self.theirs))) / 2

    def example(self, ours: Texts, theirs: Texts) -> tuple[str, str]:
        """An id from each column, of one sample. They differ, if any do."""
        other = dict(zip(self.theirs, theirs, strict=True))
        pairs = [(own, other[key]) for key, own in zip(self.ours, ours, strict=True) if key in other]
        return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def make_shortener(rule: str | None) -> Shorten:
    """Return what cuts ids to some characters, or to a pattern's groups. One that does not fit is kept."""
    if rule is None:
        return lambda ids: ids
    try:
        pattern = re.compile(f"^.{{{rule}}}" if rule.isdecimal() else rule)
    except (re.error, OverflowError) as error:
        raise DataError(
            f"{option('match_ids')} takes a number of characters or a regular expression, not {rule!r}: "
            f"{error}."
        ) from None

    def part(text: str) -> str:
        found = pattern.search(text)
        return (found and "-".join(filter(None, found.groups() or [found[0]]))) or text

    return lambda ids: np.array([part(text) for text in ids], dtype=object)


def match(ours: Texts, theirs: Texts, only_sure: bool = False, few_will_do: bool = False) -> Match | None:
    """Match two columns of ids. Return None if most of the shorter column have no counterpart.

    `only_sure` rules out a prefix or suffix, and with `few_will_do` any overlap is a match.
    """
    typed = Match(ours, theirs)
    if typed.n_shared == min(len(set(ours)), len(set(theirs))):
        return typed
    one, other = ({text: _parts(text) for text in set(column)} for column in (ours, theirs))
    plain = Match(_keys(ours, one), _keys(theirs, other), "case, punctuation or leading zeros")
    merges_none = all(len(set(parts.values())) == len(parts) for parts in (one, other))
    best = plain if merges_none and plain.n_shared > typed.n_shared else typed
    if best.holds_for_most or only_sure:
        return best if best.holds_for_most else None
    for own, their in ((one, other), (_without_affixes(one), _without_affixes(other))):
        for left, right in ((_shortened(own, their), their), (own, _shortened(their, own))):
            found = Match(_keys(ours, left), _keys(theirs, right), "a prefix or suffix", is_sure=False)
            if found.n_shared > min(len(one), len(other)) / 2:
                return found
    return best if few_will_do else None


def are_distinct(column: Texts) -> bool:
    """Return whether a column repeats as little as ids do."""
    return len(set(column)) > 0.9 * len(column)


def share_letters(one: str, other: str) -> bool:
    """Return whether two ids have more in common than a number, unlike gene7 and S7."""
    return any(not part.isdigit() for part in set(_parts(one)) & set(_parts(other)))


def _parts(text: str) -> Parts:
    # A column with a gap makes 7.0 of 7, and R puts an X before a name that begins with a digit.
    bare = text.removesuffix(".0") if text[:-2].isdigit() else re.sub(r"^X(?=\d)", "", text)
    return tuple(part.lstrip("0") or "0" for part in _PART.findall(bare.casefold())) or (text,)


def _keys(ids: Texts, parts: dict[str, Parts]) -> Texts:
    return np.array([" ".join(parts[text]) for text in ids], dtype=object)


def _without_affixes(ids: dict[str, Parts]) -> dict[str, Parts]:
    """Return the ids less the parts that all the ids begin or end with."""

    def n_common(way: int) -> int:
        places = zip(*(parts[::way] for parts in ids.values()), strict=False)
        return len(list(takewhile(lambda place: len(set(place)) == 1, places)))

    start, end = n_common(1), n_common(-1)
    return {text: parts[start : len(parts) - end] or parts for text, parts in ids.items()}


def _shortened(ids: dict[str, Parts], others: dict[str, Parts]) -> dict[str, Parts]:
    """Return each id as its longest stretch that is one of the others, if it has any."""
    known, found = set(others.values()), {}
    for text, parts in ids.items():
        n = min(len(parts), _MOST_PARTS)
        stretches = (parts[at : at + size] for size in range(n, 0, -1) for at in range(n - size + 1))
        found[text] = next((one for one in stretches if one in known), parts)
    return found
