"""Undoing daylight saving, by the rules in the time zone database."""

import datetime
import re
import zoneinfo

import numpy as np
import pandas as pd

from gridgym.core import validation
from gridgym.profiles.dates import DAY, HOUR, ZERO

_ABBREVIATIONS = {  # of daylight and prevailing times, by a zone that keeps them
    "America/New_York": "EDT EPT",
    "America/Chicago": "CDT CPT",
    "America/Denver": "MDT MPT",
    "America/Los_Angeles": "PDT PPT",
    "Australia/Sydney": "AEDT",
    "Europe/Athens": "EEST",
    "Europe/Berlin": "CEST MESZ",
    "Europe/London": "BST",
    "Pacific/Auckland": "NZDT",
}


def zone_named(text: str) -> datetime.tzinfo | None:
    """Return the zone that `text` names, as in "Europe/Berlin" or "Time (CET/CEST)"."""
    places = set(re.findall(r"\b(?!Etc)[A-Z]\w+/[\w/-]+", text))
    names = sorted(places & zoneinfo.available_timezones()) if places else []
    words = set(re.findall("[A-Z]+", text.upper()))
    names += [name for name, short in _ABBREVIATIONS.items() if words & set(short.split())]
    return zoneinfo.ZoneInfo(names[0]) if names else None


def standard_offset(zone: datetime.tzinfo, time: pd.Timestamp) -> pd.Timedelta:
    """Return the zone's offset from UTC in the winter of the year around `time`."""
    return min(_offset(zone, time + days * DAY) for days in (-122, 0, 122))


def offsets(wall: pd.Series, zone: datetime.tzinfo) -> pd.Series:
    """Return the offset of each time on the zone's clock, or NaT where the clock skips it."""
    is_later = wall.duplicated("first" if wall.diff().median() > ZERO else "last")
    placed = wall.dt.tz_localize(zone, ambiguous=~is_later.to_numpy(), nonexistent="NaT")
    return wall - placed.dt.tz_convert(None)


def zone_shown(
    wall: pd.Series, step: pd.Timedelta, lags: list[pd.Timedelta], stated: datetime.tzinfo | None
) -> tuple[datetime.tzinfo | None, pd.Timedelta]:
    """Return the `stated` zone, or else any that skips and repeats just what `wall` does.

    The zone's clock may run ahead of `wall` by any of `lags`; that which fits is returned too.
    """
    jumps = _jumps(wall, step)
    if not jumps:
        return stated, ZERO
    zones = [stated] if stated else map(zoneinfo.ZoneInfo, sorted(zoneinfo.available_timezones()))
    fits = {
        (zone, lag): sum(_is_change(zone, time + lag, size, step) for time, size in jumps)
        for zone in zones
        for lag in lags
    }
    most = max(fits.values())
    best = [clock for clock in fits if fits[clock] == most]
    if stated or most == 0:
        return stated, best[0][1]
    days = [*pd.date_range(wall.min(), wall.max()), wall.max()]
    for zone, lag in best:
        changes = np.count_nonzero(np.diff([_offset(zone, day) for day in days]))
        if changes <= most and (most > 1 or len(jumps) == 1):  # among gaps, one may fit by chance
            return zone, lag
    raise ValueError(
        f"The stamps may follow the clock changes of {best[0][0]}, but do not prove it. Pass the"
        ' site\'s timezone=, or timezone="UTC" if the clock has no daylight saving.'
    )


def _jumps(wall: pd.Series, step: pd.Timedelta) -> list[tuple[pd.Timestamp, pd.Timedelta]]:
    """Return where the stamps skip or repeat about an hour at night, and by how much."""
    slots = (wall - wall.min()) // step
    validation.fits_in_memory("A series over the stamps' span", 32.0 * slots.max())
    skipped = 1 - np.bincount(slots)  # −1 where a time is repeated
    runs = np.flatnonzero(np.diff(skipped, prepend=0, append=0))
    times = wall.min() + pd.Index(runs[:-1]) * step
    sizes = pd.Index(skipped[runs[:-1]] * np.diff(runs)) * step
    is_jump = ((times.hour + 3) % 24 < 8) & abs(sizes / HOUR).isin([0.5, 1, 2])
    return list(zip(times[is_jump], sizes[is_jump], strict=True))


def _is_change(
    zone: datetime.tzinfo, first: pd.Timestamp, size: pd.Timedelta, step: pd.Timedelta
) -> bool:
    """Tell whether the zone's clocks skip or repeat all the steps of a jump."""
    ends = first, first + abs(size) - step
    return all(_offset(zone, time, fold=1) - _offset(zone, time) == size for time in ends)


def _offset(zone: datetime.tzinfo, time: pd.Timestamp, fold: int = 0) -> pd.Timedelta:
    return zone.utcoffset(time.to_pydatetime(warn=False).replace(fold=fold))
