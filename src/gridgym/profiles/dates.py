"""Written dates and times as numbers. Each distinct spelling is parsed once."""

import datetime
import functools
import re
from collections.abc import Callable, Sequence

import numpy as np
from dateutil import parser

from gridgym.core.arrays import Floats
from gridgym.profiles.cells import CLOCK
from gridgym.profiles.profile import LEAP_YEAR

EPOCH = datetime.date(1970, 1, 1)
DAY_S = 86_400
HOUR_S = 3_600

_PARTS = re.compile(
    rf"^([^:\n]*(?<!\d)(?={CLOCK})|.*)"  # the date: all that comes before a clock
    rf"({CLOCK}|) ?(?:utc|gmt)?([-+]\d\d(?::?\d\d)?|).*",
    re.IGNORECASE | re.MULTILINE,
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)[:T_ ]?(\d\d)(\d\d)(\d\d)?", re.MULTILINE)
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_MOST_OFFSETS = 3
_NO_YEAR = datetime.datetime(LEAP_YEAR, 1, 1)


def read_written(
    cells: list[str], line_numbers: list[int], day_first: bool | None
) -> tuple[Floats | None, Floats, Floats]:
    """Return each stamp's day since 1970 (None without dates), clock and UTC offset in seconds.

    The date and the clock are parsed apart: a year at one minute has 365 of one and 1,440 of
    the other, and "24:00" and a midnight that a spreadsheet left out need no special format.
    """
    text = "\n".join(cells)
    if _COMPACT.match(text):
        text = _COMPACT.sub(lambda m: "{}-{}-{} {}:{}:{}".format(*m.groups("00")), text)
    pieces = _PARTS.split(text)  # flat, which is quicker than a tuple for each row
    dates, clocks, offsets = pieces[1::4], pieces[2::4], pieces[3::4]
    if len(dates) != len(cells):
        raise ValueError("A date has a line break in it: look for a stray quotation mark.")

    def convert(parts: Sequence[str], parse: Callable[[str], float]) -> Floats:
        known = dict.fromkeys(parts, 0.0)
        for part in known:
            try:
                known[part] = parse(part)
            except (ValueError, OverflowError):
                row = parts.index(part)
                raise ValueError(
                    f"Line {line_numbers[row]}: {cells[row]!r} is not a date or time that can be"
                    " read. Write it like 2024-01-31 13:45, or pass use_stamps=False."
                ) from None
        return np.fromiter(map(known.__getitem__, parts), np.float64, len(parts))

    clock_s = convert(clocks, _clock_s)
    is_a_span = len(set(offsets)) > _MOST_OFFSETS  # "00:00-00:15" has an end, not an offset
    offset_s = np.zeros(len(cells)) if is_a_span else convert(offsets, _offset_s)
    if not any(dates):
        return None, clock_s, offset_s

    orders = _orders(dates[0], day_first)
    readings = [convert(dates, functools.partial(_day, *order)) for order in orders]
    # The right order is the one in which most days follow each other.
    runs = [np.count_nonzero(np.abs(np.diff(days)) == 1) for days in readings]
    best = [days for days, run in zip(readings, runs, strict=True) if run == max(runs)]
    if len(best) > 1 and (best[0] != best[1]).any():
        row = int((best[0] != best[1]).argmax())
        one, other = (EPOCH + datetime.timedelta(days[row]) for days in best[:2])
        raise ValueError(
            f"Line {line_numbers[row]}: the date {cells[row]!r} is ambiguous: {one:%d %B %Y} or"
            f" {other:%d %B %Y}. Pass day_first=True or day_first=False."
        )
    return best[0], clock_s, offset_s


def _orders(date: str, day_first: bool | None) -> list[tuple[bool, bool]]:
    """Return the (day first, year first) orders that dates spelt like `date` may be in."""
    if _YEAR_FIRST.match(date):
        return [(False, True)]
    if day_first is not None:
        return [(day_first, False)]
    if re.match(r"\d\d?\.\d\d?\.", date):  # nobody writes month.day.year
        return [(True, False)]
    return [(False, False), (True, False), (False, True)]


def _day(day_first: bool, year_first: bool, date: str) -> float:
    date = re.sub(r"[年月년월] ?", "-", date).rstrip(" T_,.日일")
    parsed = parser.parse(date, default=_NO_YEAR, dayfirst=day_first, yearfirst=year_first)
    return (parsed.date() - EPOCH).days


def _clock_s(clock: str) -> float:
    if not clock:
        return 0
    if re.fullmatch(r"24(?::00)+", clock):
        return DAY_S
    return (parser.parse(clock, default=_NO_YEAR) - _NO_YEAR).total_seconds()


def _offset_s(offset: str) -> float:
    shift = parser.parse(f"00:00{offset}").utcoffset()
    return shift.total_seconds() if shift else 0
