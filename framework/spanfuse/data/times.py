"""Texts as points in time. Alphabetical order is no order of time, so what is unclear is left unread."""

import re
from functools import partial

import pandas as pd

ADVICE = (
    "Times must all be numbers, or all be dates of one form that shows which is the month, like 2020-02-01 "
    "or 2020-02-01 13:30."
)
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y")
# 01.2020 and 31012020 are numbers only by their looks.
_YEAR_LAST = re.compile(r"(\d\d?\.|\d\d?[01]\d)(19|20)\d\d")
# Numbers that stand in falling order of weight: "week 3", "2020Q1", "13:30".
_COUNTED = re.compile(r"[^\d-]*\d+\D*|\D*\d{4}(\D+\d{1,3})+\D*|\d+(:\d\d)+|\D*[^\W\d]-\d+")


def moments(texts: pd.Series, numbers: pd.Series | None) -> pd.Series:
    """Values that sort as the times do, and are missing where a text shows none."""
    if numbers is not None:
        return numbers * float("nan") if all(map(_YEAR_LAST.fullmatch, texts)) else numbers
    read = partial(pd.to_datetime, texts, errors="coerce", utc=True)
    as_iso = read(format="ISO8601")
    if as_iso.notna().all():
        return as_iso
    if texts.str.replace(r"\d+", "0", regex=True).nunique() == 1 and all(map(_COUNTED.fullmatch, texts)):
        numbers = [tuple(map(int, re.findall(r"\d+", text))) for text in texts]
        rank = {one: at for at, one in enumerate(sorted(set(numbers)))}
        return pd.Series([rank[one] for one in numbers])
    readings = [
        read(format=day + clock)
        for day in _DAYS
        for clock in ("", " %H:%M", " %H:%M:%S")
        if pd.notna(pd.to_datetime(texts[0], format=day + clock, errors="coerce"))
    ]
    whole = [one for one in readings if one.notna().all()]
    if len(whole) > 1 and not whole[0].rank().equals(whole[1].rank()):
        return as_iso  # 01/02/2020 has two meanings, and they put the rows in different orders
    return max([as_iso, *readings], key=pd.Series.count)
