"""Which cells are gaps, which texts mean the same, and when a column with words is still one of numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from spanfuse.core.arrays import Texts

GAPS = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "<NA>", "'--")

# Amounts, shares and accountants' negatives: meant as numbers, though they cannot be read as such.
_DRESSED_NUMBER = re.compile(r"[(<>~$€£+-]{0,2} ?\d[\d.,' ]*[)%€-]?")
_DATE = re.compile(r"\d{1,4}([./-])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2} [A-Z][a-z]{2,8} \d{4}")
_SAMPLE = 200


def loose(text: object) -> str:
    """Equal for texts that differ only in case, spaces, underscores, or how an accent or 7.0 is written."""
    return re.sub(r"[\s_]+|\.0*$", "", normalize("NFC", str(text)).casefold())


def alike(texts: Iterable[str]) -> list[list[str]]:
    """The sets of several texts that are loosely the same."""
    by_key = defaultdict(list)
    for text in sorted(texts):
        by_key[loose(text)].append(text)
    return [same for same in by_key.values() if len(same) > 1]


def are_dates(words: Texts) -> bool:
    return sum(bool(_DATE.fullmatch(str(word))) for word in words[:_SAMPLE]) > len(words[:_SAMPLE]) / 2


def are_strays(words: Texts, n_numbers: int, n_distinct_numbers: int) -> bool:
    """Whether the words are slips in a column of numbers, and not its categories."""
    dressed = [bool(_DRESSED_NUMBER.fullmatch(str(word))) for word in words[:_SAMPLE]]
    # Many different numbers beside "<0.01" or "none" are measurements, however few their rows.
    is_measured = n_distinct_numbers > max(5, len(set(words)))
    return n_numbers >= len(words) or is_measured or (all(dressed) and not are_dates(words))


def is_numbering(ids: Texts | None) -> bool:
    """Whether these merely count the rows, as pandas does from 0 and R from 1."""
    if ids is None or ids[0] not in ("0", "1"):
        return False
    return all(one == str(at) for at, one in enumerate(ids, int(ids[0])))
