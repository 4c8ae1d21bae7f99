"""Numbers from their text, under one decimal mark for a whole file."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.compute as pc

from spanfuse.core.arrays import Bools, Floats
from spanfuse.errors import DataError, option

# Copies of this size reuse their memory, where larger ones would each take fresh pages.
_BLOCK_CELLS = 100_000
_SIGN, _EXPONENT = r"[+\x{2212}-]?", r"([eE][+-]?\d+)?$"
PLAIN = r"^-?(\d+\.?\d*|\.\d+)" + _EXPONENT
_SPACES = r" '\x{a0}\x{202f}"
_GROUPERS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_WRITTEN = {
    mark: rf"^{_SIGN}(\d+[{mark}]?\d*|[{mark}]\d+|[1-9]\d?\d?({group}\d\d\d)+([{mark}]\d*)?){_EXPONENT}"
    for mark, group in _GROUPERS.items()
}


def as_numbers(
    texts: Any, certain: str | None, preferred: str | None, assume: Callable[[str], None]
) -> tuple[Floats, str]:
    """NaN where a trimmed text is no finite number; and how a thousand and a half is written."""
    is_percent = pc.ends_with(texts, "%").to_numpy(zero_copy_only=False)
    if is_percent.any():
        texts = pc.replace_substring_regex(texts, r"(\d)[ \x{a0}]?%$", r"\1")
    numbers, is_plain = np.full(len(texts), np.nan), _matching(texts, PLAIN)
    mark = certain or _decimal_mark(texts, is_plain, preferred, assume)
    for start in range(0, len(texts), _BLOCK_CELLS) if mark == "." else ():
        block = slice(start, start + _BLOCK_CELLS)
        numbers[block][is_plain[block]] = pc.cast(texts[block].filter(is_plain[block]), "float64").to_numpy()
    rest = ~is_plain if mark == "." else np.ones(len(texts), bool)
    rest[rest.copy()] = _matching(texts.filter(rest), _WRITTEN[mark])
    written = texts.filter(rest)
    if (grouped := _matching(written, _GROUPERS[mark])).any():
        assume(f"{written[int(grouped.argmax())].as_py()!r} and its like have marks between thousands")
    bare = pc.replace_substring_regex(written, rf"^\+|{_GROUPERS[mark]}", "")
    numbers[rest] = pc.cast(
        pc.replace_substring(pc.replace_substring(bare, ",", "."), "\u2212", "-"), "float64"
    ).to_numpy()
    numbers[np.isinf(numbers)] = np.nan
    if np.isfinite(numbers[is_percent]).any():
        assume("a percentage is a fraction, so 5% is 0.05")
        numbers[is_percent] /= 100
    return numbers, f"1{' ' * bool(grouped.any())}000{mark}5"


def _decimal_mark(texts: Any, is_plain: Bools, preferred: str | None, assume: Callable[[str], None]) -> str:
    others = texts.filter(~is_plain)
    with_commas = others.filter(_matching(others, r"^[^,]*(,\d+)+(\.\d*)?" + _EXPONENT))
    if not len(with_commas) and preferred != ",":
        return "."
    fits = {mark: _matching(texts, pattern) for mark, pattern in _WRITTEN.items()}
    only = {".": int(np.sum(fits["."] & ~fits[","])), ",": int(np.sum(fits[","] & ~fits["."]))}
    if preferred and bool(only["."]) == bool(only[","]):
        return preferred
    doubtful = with_commas.filter(_matching(with_commas, _WRITTEN[","]))
    if not any(only.values()) and len(doubtful):
        raise DataError(
            f"the comma in {doubtful[0].as_py()!r} may be a decimal mark or separate thousands. "
            f"Give the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}"
        )
    if only[","] > only["."]:
        assume(f"the decimal mark is a comma ({option('decimal')})")
        return ","
    return "."


def _matching(texts: Any, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found
