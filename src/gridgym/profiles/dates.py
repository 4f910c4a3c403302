"""Written dates and times as seconds."""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from dateutil import parser
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.profiles.cells import CLOCK
from gridgym.profiles.profile import LEAP_YEAR
from gridgym.profiles.resampling import DAY_S

EPOCH = datetime.datetime(1970, 1, 1)
_NO_YEAR = datetime.datetime(LEAP_YEAR, 1, 1)
# A year of minutes has only 365 dates and 1,440 clocks, so the two are parsed apart.
_PARTS = re.compile(
    r"^(\d{8}|[^:\n]*(?<!\d)(?=\d\d?(?::| ?[ap]m))|.*)[:T_ ]?"  # the date: all before a clock
    rf"({CLOCK}|\d{{4,6}}|) ?((?:z|utc|gmt|)(?:[-+][\d:]+|)).*",
    re.ASCII | re.IGNORECASE | re.MULTILINE,
)


def read_written(cells: pd.Series, day_first: bool | None) -> tuple[Floats, Floats, Floats]:
    """Return each stamp's midnight, clock and UTC offset. A date or offset left out is NaN."""
    pieces = _PARTS.split("\n".join(cells.tolist()))
    dates, clocks, offsets = pieces[1::4], pieces[2::4], pieces[3::4]

    def refuse(rows: NDArray[np.bool_], complaint: str) -> None:
        if rows.any():
            raise ValueError(f"Line {cells.index[rows][0]}: {cells[rows].iloc[0]!r} {complaint}.")

    readings = [np.full(len(cells), np.nan)]
    if any(dates):
        orders = _orders(dates[0], day_first)
        readings = [_parsed(dates, functools.partial(_midnight_s, order)) for order in orders]
    # The right order is the one that reads the most, and in which the days follow each other.
    ranks = [(np.isinf(s).sum(), np.ptp(np.nan_to_num(s, posinf=0))) for s in readings]
    best, *rivals = (s for s, rank in zip(readings, ranks, strict=True) if rank == min(ranks))
    times_s = _parsed(clocks, clock_s)
    refuse(np.isinf(best) | np.isinf(times_s), "is not a date or time like 2024-01-31 13:45")
    for rival in rivals:
        refuse(best != rival, "is ambiguous. Pass day_first=True or day_first=False")
    is_a_span = len(set(offsets[:200])) > 3  # "00:00-00:15" has an end, not an offset
    return best, times_s, np.full(len(cells), np.nan) if is_a_span else _parsed(offsets, _offset_s)


def _parsed(texts: list[str], parse: Callable[[str], float]) -> Floats:
    """Parse each distinct text once. From the first that cannot be parsed, the rest are inf."""
    known = dict.fromkeys(texts, np.inf)
    with contextlib.suppress(ValueError, OverflowError):
        for text in known:
            known[text] = parse(text)
    return np.fromiter(map(known.__getitem__, texts), np.float64, len(texts))


def _orders(date: str, day_first: bool | None) -> list[str]:
    """Return what may come first in dates that are spelt like `date`."""
    if re.match(r"\D*\d{4}", date):
        return ["year"]
    if day_first is not None:
        return ["day" if day_first else "month"]
    return ["day"] if re.match(r"\d+\.\d+\.", date) else ["month", "day", "year"]


def clock_s(text: str) -> float:
    """Return the seconds from midnight to a time of day."""
    if re.fullmatch(r"24(?::?00)+", text):
        return DAY_S
    return (parser.parse(f"{_NO_YEAR:%Y-%m-%d} {text}") - _NO_YEAR).total_seconds()


def _midnight_s(first: str, text: str) -> float:
    text = re.sub(r"[年月년월] ?", "-", text).rstrip(" T_,.日일")
    date = parser.parse(text, default=_NO_YEAR, dayfirst=first == "day", yearfirst=first == "year")
    lead = re.match(r"\d\d?(?=[-/.] ?\d)", text)
    if lead and int(lead[0]) != getattr(date, first) % 100:
        raise ValueError("dateutil took another order than the one asked for.")
    return (date.date() - EPOCH.date()).total_seconds()


def _offset_s(text: str) -> float:
    offset = parser.parse("00:00" + (text.upper().lstrip("UTCGM") or "Z")).utcoffset()
    return offset.total_seconds() if text and offset is not None else np.nan
