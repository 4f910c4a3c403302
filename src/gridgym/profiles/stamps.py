"""The time of each row, as the table states it."""

import datetime
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dateutil import parser

from gridgym.profiles.cells import refuse
from gridgym.profiles.columns import Column, find, plain_words
from gridgym.profiles.dates import DAY, EPOCH, ZERO, read_times
from gridgym.profiles.profile import COMMON_YEAR, LEAP_YEAR, ReadOptions
from gridgym.profiles.resampling import USUAL_STEPS_PER_DAY
from gridgym.profiles.zones import zone_named

_START = re.compile(r"\b(?:start\w*|begin\w*|from|von)\b")
_END = re.compile(r"\b(?:end|ends|ending|he|to|ende|bis)\b")
_UTC = re.compile(r"\b(?:utc|gmt)\b(?! 0?[1-9])")
_LOCAL = re.compile(r"\b(?:local|bst)\b")  # beside BST, GMT is Britain's winter time
_ZONE_IN_TITLE = re.compile(
    r"(?im)(?:time ?zone[\" ]*[:=]|^\W*time ?zone\b|\btime(?:stamp)?s?(?: are| is)? in\b)"
    r"[^\w\n(]*(\w[^,;\t|\n]*)"
)


@dataclass
class Stamps:
    """Each row's time as written, counted from 1970 if undated, and what is stated about it."""

    wall: pd.Series
    is_dated: bool = False
    offset: pd.Series | None = None  # from UTC
    marks: str | None = None  # the "start" or the "end" of a step
    zone: datetime.tzinfo | None = None


def read_stamps(table: list[Column], options: ReadOptions, head: str) -> Stamps | None:
    """Return the rows' times, or None if no column tells them. The file begins with `head`."""
    found = _time_columns(table, options.time_column)
    times = {"clock": pd.Series(ZERO, table[0].cells.index)}
    used = []  # only the headings of the columns that give the time say what it means
    for role in ("date", "clock"):
        if role in found and not times["clock"].any():
            times |= read_times(found[role], options.day_first)
            used.append(found[role])
    wanted = [] if "day" in times else ["year", "month", "day", "doy"]
    wanted += [] if times["clock"].any() else ["hour", "minute", "second"]
    parts = {role: _part(found[role]) for role in wanted if role in found}
    used += [found[role] for role in parts]
    clock = times["clock"] + _clock_from_parts(parts)
    if {"month", "doy"} & parts.keys() or {"year", "day"} <= parts.keys():
        times["day"] = _day_from_parts(parts, clock)
    if not clock.any() and "day" not in times:
        return None

    words = " ".join(column.words for column in used)
    day = _in_one_year(times["day"]) if "day" in times else EPOCH + _turns(clock) * DAY
    wall = day + (clock if clock.any() else _share_of_day(table, day))
    stamps = Stamps(wall, "day" in times, times.get("offset"), _marks(words, clock))
    stamps.zone, is_utc = _stated_clock(table, used, head)
    if "utc" in found:
        utc = read_times(found["utc"], options.day_first)
        stamps.offset = wall - utc["day"] - utc["clock"]
        pair = [found["date"], found["utc"]]
        refuse(stamps.offset.abs() > DAY, f"has two times, under {pair}. Pass time_column=")
        if (wall - stamps.offset).min() == utc["day"].min():  # whole days in UTC
            stamps.marks = stamps.marks or "start"
    elif stamps.offset is None and is_utc:
        stamps.offset = 0 * clock
    return stamps


def _time_columns(table: list[Column], chosen: str | int | None) -> dict[str, Column]:
    """Return the column for each role, and as "utc" the one that repeats a local time in UTC."""
    by_role: dict[str, list[Column]] = {}
    for column in table:
        if column.role:
            by_role.setdefault(column.role, []).append(column)
    if chosen is not None:
        column = find(table, chosen)
        by_role[column.role or "date"] = [column]
    found = {}
    for role, rivals in by_role.items():
        rivals = [column for column in rivals if column.kind == "stamp"] or rivals
        rivals = [column for column in rivals if ":" in column.example] or rivals
        rivals = [column for column in rivals if not _END.search(column.words)] or rivals
        local = [column for column in rivals if not _UTC.search(column.words)] or rivals
        local = [column for column in local if "local" in column.words] or local
        if len(local) > 1 and role in ("date", "clock"):
            raise ValueError(f"Several columns tell the time. Pass time_column= from {rivals}.")
        found[role] = local[0]
        if role == "date" and len(rivals) == 2 and ":" in local[0].example:
            rivals.remove(local[0])
            found["utc"] = rivals[0]
    return found


def _marks(words: str, clock: pd.Series) -> str | None:
    """Return which end of a step the stamps mark, if the headings or a 24:00 tell."""
    if clock.min() > ZERO and clock.max() % DAY == ZERO:
        return "end"
    if _START.search(words) or not clock.any():
        return "start"
    return "end" if _END.search(words) else None


def _stated_clock(
    table: list[Column], used: list[Column], head: str
) -> tuple[datetime.tzinfo | None, bool]:
    """Return the site's zone if the table names it, and whether it says that it is in UTC."""
    zone = getattr(used[0].cells.dtype, "tz", None)
    if zone and not re.search(r"(?i)(utc|gmt)\W*$", str(zone)):
        return zone, False
    texts = [column.name for column in used]
    for column in table:
        if column.kind == "text" and column.words in ("time zone", "timezone", "tz"):
            texts += column.cells.unique().tolist()
    if sum(column.role == "date" for column in table) < 2:  # else it could be about either
        texts += _ZONE_IN_TITLE.findall(head)
    words = plain_words(" ".join(texts))
    is_utc = _UTC.search(words) and not _LOCAL.search(words)
    return zone_named(" ".join([*texts, *(column.example for column in used)])), bool(is_utc)


def _part(column: Column) -> pd.Series:
    if column.kind == "text":
        numbers = column.cells.str.strip().map(parser.parserinfo().month)
    else:
        numbers = column.numbers()
    refuse(numbers.isna(), f"has no valid {column}")
    return numbers


def _clock_from_parts(parts: dict[str, pd.Series]) -> pd.Series:
    hour = np.asarray(parts.get("hour", 0))
    if 2300 <= hour.max() <= 2400 and (hour % 100 < 60).all():
        hour = hour // 100 + hour % 100 / 60  # 1345 for 13:45
    if "minute" in parts and (hour.min(), hour.max()) == (1, 24):
        hour = hour - 1  # the minutes lie within hours that are numbered from 1
    return pd.to_timedelta(3600 * hour + 60 * parts.get("minute", 0) + parts.get("second", 0), "s")


def _day_from_parts(parts: dict[str, pd.Series], clock: pd.Series) -> pd.Series:
    if "doy" in parts and not {"month", "day"} <= parts.keys():
        year = parts.get("year", LEAP_YEAR if parts["doy"].max() == 366 else COMMON_YEAR)
        parts = {"year": year, "day": parts["doy"]}
    table = pd.DataFrame({"year": LEAP_YEAR, "month": 1, **parts})
    firsts = pd.to_datetime(table[["year", "month"]].assign(day=1), errors="coerce")
    if "day" not in parts:  # count each month's days by the clock, and the first month's backwards
        if not clock.any():
            raise ValueError("The rows have a month but no day or hour. Pass use_stamps=False.")
        month = table["month"].diff().ne(0).cumsum()
        days = _turns(clock).groupby(month)
        early = firsts.dt.days_in_month - (table["month"] == 2) - days.transform("nunique")
        table["day"] = days.rank("dense") + early.clip(0) * (month == 1) * (month.max() > 1)
    dates = firsts + (table["day"] - 1) * DAY
    refuse(dates.dt.month != parts.get("month", dates.dt.month), "has no date of any calendar")
    return dates


def _turns(clock: pd.Series) -> pd.Series:
    """Count the days of rows that have no date: the clock's turning over shows a new one."""
    return (-clock.diff().fillna(ZERO) / DAY).round().cumsum() * (clock.max() <= DAY)


def _in_one_year(days: pd.Series) -> pd.Series:
    """Join up a typical year, whose months come from different years. Other dates stay."""
    months_on = days.dt.month.diff().fillna(0)
    years_on = (months_on == -11).cumsum() * (months_on % 12 <= 1).all()
    is_scattered = days.max() - days.min() > 400 * DAY and days.nunique() < 380
    has_no_year = set(days.dt.year.unique()) in ({LEAP_YEAR}, {COMMON_YEAR})
    if not (is_scattered or (has_no_year and years_on.any())):
        return days
    leap = years_on[(days.dt.month == 2) & (days.dt.day == 29)]
    year = years_on + (LEAP_YEAR - leap.min() if len(leap) else COMMON_YEAR)
    return pd.to_datetime({"year": year, "month": days.dt.month, "day": days.dt.day})


def _share_of_day(table: list[Column], day: pd.Series) -> pd.Series:
    """Return the clock of rows that carry only a date: each series' rows share out the day."""
    days = day.groupby([day, *(column.cells for column in table if column.kind == "text")])
    usual = days.size().median()
    return days.cumcount() * (DAY / usual if usual in USUAL_STEPS_PER_DAY else ZERO)
