"""Undoing daylight saving, by the rules in the time zone database."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd

from gridgym.core import validation
from gridgym.core.arrays import Floats
from gridgym.profiles.calendars import seconds
from gridgym.profiles.dates import EPOCH
from gridgym.profiles.resampling import DAY_S, HOUR_S


def standard_offset_s(zone: datetime.tzinfo, time_s: float) -> float:
    """Return the zone's offset from UTC in the winter of the year around `time_s`."""
    return min(_offset_s(zone, _at(time_s + day * DAY_S)) for day in (-122, 0, 122))


def offsets_s(wall_s: Floats, zone: datetime.tzinfo) -> Floats:
    """Return the offset of each time on the zone's clock, or NaN where the clock skips it."""
    wall = pd.DatetimeIndex(np.round(1000 * wall_s).astype("datetime64[ms]"))
    is_later = wall.duplicated(keep="first" if np.median(np.diff(wall_s)) > 0 else "last")
    placed = wall.tz_localize(zone, ambiguous=~is_later, nonexistent="NaT")
    return seconds(wall) - seconds(placed.tz_convert(None))


def zone_shown(
    wall_s: Floats, step_s: float, lags_s: list[float], stated: datetime.tzinfo | None
) -> tuple[datetime.tzinfo | None, float]:
    """Return the `stated` zone, or else any that skips and repeats just what `wall_s` does.

    The zone's clock may run ahead of `wall_s` by any of `lags_s`; that which fits is returned too.
    """
    jumps = _jumps(wall_s, step_s)
    names = sorted(zoneinfo.available_timezones()) if jumps and not stated else []
    zones = [stated] if stated else [zoneinfo.ZoneInfo(name) for name in names]
    shown = {}
    for lag_s in lags_s:
        sides = [(_at(time_s + lag_s), _at(time_s + lag_s, 1), size_s) for time_s, size_s in jumps]
        for zone in zones:
            shown[zone, lag_s] = sum(
                _offset_s(zone, after) - _offset_s(zone, before) == size_s
                for before, after, size_s in sides
            )
    most = max(shown.values(), default=0)
    best = [clock for clock in shown if shown[clock] == most]
    if stated or most == 0:
        return best[0] if stated else (None, 0)
    days = [*map(_at, np.arange(wall_s.min(), wall_s.max(), DAY_S)), _at(wall_s.max())]
    for zone, lag_s in best:
        changes = np.count_nonzero(np.diff([_offset_s(zone, day) for day in days]))
        if changes <= most and (most > 1 or len(jumps) == 1):  # among gaps, one may fit by chance
            return zone, lag_s
    raise ValueError(
        f"The stamps may follow the clock changes of {best[0][0]}, but do not prove it. Pass the"
        ' site\'s timezone=, or timezone="UTC" if the clock has no daylight saving.'
    )


def _jumps(wall_s: Floats, step_s: float) -> list[tuple[float, float]]:
    """Return where the stamps skip or repeat about an hour at night, and by how much."""
    slots = np.round((wall_s - wall_s.min()) / step_s).astype(int)
    validation.fits_in_memory("A series over the stamps' span", 32.0 * slots.max())
    skipped = 1 - np.bincount(slots)  # −1 where a time is repeated
    runs = np.flatnonzero(np.diff(skipped, prepend=0, append=0))
    times_s = wall_s.min() + runs[:-1] * step_s
    sizes_s = skipped[runs[:-1]] * np.diff(runs) * step_s
    is_night = (times_s + 3 * HOUR_S) % DAY_S < 8 * HOUR_S
    is_jump = is_night & np.isin(np.abs(sizes_s) / HOUR_S, [0.5, 1, 2])
    return list(zip(times_s[is_jump].tolist(), sizes_s[is_jump].tolist(), strict=True))


def _at(wall_s: float, fold: int = 0) -> datetime.datetime:
    return (EPOCH + datetime.timedelta(seconds=wall_s)).replace(fold=fold)


def _offset_s(zone: datetime.tzinfo, wall: datetime.datetime) -> float:
    return (zone.utcoffset(wall) or datetime.timedelta()).total_seconds()
