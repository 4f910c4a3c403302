"""A column of dates and times, however it is written, as each row's day, clock and UTC offset."""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from dateutil import parser

from gridgym.profiles.cells import CLOCK, joined, refuse
from gridgym.profiles.columns import Column
from gridgym.profiles.profile import LEAP_YEAR

EPOCH = pd.Timestamp("1970")
DAY, HOUR, MINUTE, ZERO = pd.to_timedelta(["1D", "1h", "1min", "0s"])

_NO_YEAR = datetime.datetime(LEAP_YEAR, 1, 1)
_COMPACT = r"(?:19|20)\d{6}(?:\d{4}|\d{6})?"  # 20240131, with or without a clock
_SERIAL_CLOCKS = (  # the lowest and highest count, its unit, its origin, and its UTC offset
    (2e4, 8e4, "D", "1899-12-30", pd.NaT),  # a spreadsheet's
    (3e8, 5e9, "s", "unix", ZERO),
    (3e11, 5e12, "ms", "unix", ZERO),
)
_FRACTION = re.compile(r"(?<=:\d\d:\d\d),\d++(?!\.)")  # of a second, as in 13:45:00,250
_RUNS_ON = re.compile(r":\d\d.*(?:[;|\t] *-?\w|,-?\w|, -?\d+\.\d+$)")  # into another cell
# A year of minutes has only 365 dates and 1,440 clocks, so the two are parsed apart.
_PARTS = re.compile(
    r"(?a)\n(\d{8}|[^:\n]*(?<!\d)(?=\d\d?(?::| ?[ap]m))|.*)[:t_ ]?"  # the date: all before a clock
    rf"({CLOCK}|\d{{4,6}}|) ?((?:z|utc|gmt|)(?:[-+][\d:]+|)).*"
)


def read_times(column: Column, day_first: bool | None) -> pd.DataFrame:
    """Return those of "day", "clock" and "offset" that the `column` tells."""
    cells = column.cells
    if _RUNS_ON.search(_FRACTION.sub("", column.example)):
        raise ValueError(
            f"{column.example!r} holds more than a time, so the file mixes separators."
            " Pass the right one as separator=."
        )
    if cells.dtype.kind == "M":
        refuse(cells.isna(), "has no time")
        wall = cells.dt.tz_localize(None).dt.as_unit("us")
        return _split(wall, wall - cells.dt.tz_convert(None) if cells.dt.tz else pd.NaT)
    if column.kind != "number" or re.fullmatch(_COMPACT, column.example):
        return _read_written(cells if cells.dtype == object else cells.map(str), day_first)
    counts = column.numbers()
    refuse(counts.isna(), "has no time")
    for lowest, highest, unit, origin, offset in _SERIAL_CLOCKS:
        if counts.between(lowest, highest).all():
            return _split(pd.to_datetime(counts, unit=unit, origin=origin).dt.round("s"), offset)
    return pd.DataFrame()


def _split(wall: pd.Series, offset: pd.Series) -> pd.DataFrame:
    day = wall.dt.normalize()
    return pd.DataFrame({"day": day, "clock": wall - day, "offset": offset}).dropna(axis=1)


def _read_written(cells: pd.Series, day_first: bool | None) -> pd.DataFrame:
    pieces = _PARTS.split(joined(cells.tolist()))
    dates, clocks, offsets = pieces[1::4], pieces[2::4], pieces[3::4]
    times = pd.DataFrame({"clock": _parsed(clocks, read_clock)}, cells.index)
    orders = _orders(dates[0], day_first) if any(dates) else []
    readings = [_parsed(dates, functools.partial(_day, first)) for first in orders]
    # The right order is the one that reads the most, and in which the days follow each other.
    ranks = [(days.isna().sum(), np.ptp(days.asi8)) for days in readings]
    rivals = [days for days, rank in zip(readings, ranks, strict=True) if rank == min(ranks)]
    if rivals:
        times["day"] = rivals[0]
    refuse(times.isna().any(axis=1), "is not a date or time like 2024-01-31 13:45", cells)
    for days in rivals[1:]:
        refuse(times["day"] != days, "is ambiguous. Pass day_first=True or False", cells)
    if all(offsets) and len(set(offsets[:200])) <= 3:  # "00:00-00:15" has an end, not an offset
        times["offset"] = _parsed(offsets, _offset)
        refuse(times["offset"].isna(), "has no valid UTC offset", cells)
    return times


def _parsed(texts: list[str], parse: Callable[[str], object]) -> pd.Index:
    """Parse each distinct text once. From the first that cannot be parsed, the rest are NaT."""
    codes, distinct = pd.factorize(np.array(texts, object))
    values: list[object] = [pd.NaT] * len(distinct)
    with contextlib.suppress(ValueError, OverflowError):
        for place, text in enumerate(distinct):
            values[place] = parse(text)
    return pd.Index(values)[codes]


def _orders(date: str, day_first: bool | None) -> list[str]:
    """Return what may come first in dates that are spelt like `date`."""
    if re.match(r"\D*\d{4}", date):
        return ["year"]
    if day_first is not None:
        return ["day" if day_first else "month"]
    return ["day"] if re.match(r"\d+\.\d+\.", date) else ["month", "day", "year"]


def _day(first: str, text: str) -> datetime.datetime:
    text = re.sub(r"[年月년월] ?", "-", re.sub(r"(?<=\d)t$", "", text)).rstrip(" _,.日일")
    date = parser.parse(text, default=_NO_YEAR, dayfirst=first == "day", yearfirst=first == "year")
    lead = re.match(r"\d\d?(?=[-/.] ?\d)", text)
    is_swapped = lead and int(lead[0]) != getattr(date, first) % 100
    if is_swapped or re.fullmatch(r"\d{1,4}|\D*", text):
        raise ValueError("dateutil took another order than the one asked for, or filled in parts.")
    return datetime.datetime(date.year, date.month, date.day)


def read_clock(text: str) -> datetime.timedelta:
    """Return the time from midnight to a time of day, which may be 24:00."""
    if re.fullmatch(r"24(?::?00)+", text):
        return datetime.timedelta(days=1)
    return parser.parse(f"{LEAP_YEAR}0101 {text}") - _NO_YEAR


def _offset(text: str) -> datetime.timedelta | None:
    return parser.parse("00:00" + (text.upper().lstrip("UTCGM") or "Z")).utcoffset()
