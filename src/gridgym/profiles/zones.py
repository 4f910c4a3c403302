"""Undoing daylight saving, by the rules in the time zone database."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd

from gridgym.core.arrays import Floats
from gridgym.profiles.calendars import seconds
from gridgym.profiles.dates import EPOCH
from gridgym.profiles.resampling import DAY_S, HOUR_S


def standard_offset_s(zone: datetime.tzinfo, time_s: float) -> float:
    """Return the zone's offset from UTC in the winter of the year around `time_s`."""
    return min(_offset_s(zone, time_s + day * DAY_S) for day in (-122, 0, 122))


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
    first_s, last_s = wall_s.min(), wall_s.max()
    skipped = 1 - np.bincount(np.round((wall_s - first_s) / step_s).astype(int))  # −1 if repeated
    runs = np.flatnonzero(np.diff(skipped, prepend=0, append=0))
    sizes_s = skipped[runs[:-1]] * np.diff(runs) * step_s
    is_jump = np.isin(np.abs(sizes_s), [HOUR_S / 2, HOUR_S, 2 * HOUR_S])
    jumps = list(zip(first_s + runs[:-1][is_jump] * step_s, sizes_s[is_jump], strict=True))
    names = sorted(zoneinfo.available_timezones()) if jumps and not stated else []
    shown = {
        (zone, lag_s): sum(
            _offset_s(zone, time_s + lag_s, fold=1) - _offset_s(zone, time_s + lag_s) == size_s
            for time_s, size_s in jumps
        )
        for zone in ([stated] if stated else map(zoneinfo.ZoneInfo, names))
        for lag_s in lags_s
    }
    most = max(shown.values(), default=0)
    best = [clock for clock in shown if shown[clock] == most and (most or stated)]
    for zone, lag_s in best:
        daily = [_offset_s(zone, time_s) for time_s in [*np.arange(first_s, last_s, DAY_S), last_s]]
        if stated or np.count_nonzero(np.diff(daily)) <= most:
            return zone, lag_s
    if best:
        raise ValueError(
            f"The stamps show some of the clock changes of {best[0][0]}, but not all. Pass the"
            ' site\'s timezone=, or timezone="UTC" if the clock has no daylight saving.'
        )
    return None, 0


def _offset_s(zone: datetime.tzinfo, wall_s: float, fold: int = 0) -> float:
    wall = (EPOCH + datetime.timedelta(seconds=wall_s)).replace(fold=fold)
    return (zone.utcoffset(wall) or datetime.timedelta()).total_seconds()
