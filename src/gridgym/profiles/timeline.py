"""Putting rows on an even time axis: order, daylight saving, leap days and gaps."""

import datetime
import math
import warnings
import zoneinfo
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.profiles.dates import DAY_S, EPOCH, HOUR_S
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import Profile
from gridgym.profiles.resampling import (
    MINUTES_PER_DAY,
    MOST_DAYS,
    STEP_MINUTES,
    STEPS_PER_DAY,
    USUAL_STEPS_PER_DAY,
)
from gridgym.profiles.stamps import Stamps

# One zone for each calendar of daylight saving: only the dates of its changes are used.
_ZONES = (
    "America/New_York",
    "Europe/Berlin",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Mexico_City",
    "America/Santiago",
    "America/Sao_Paulo",
)
_JITTER_STEPS = 0.1  # how far a logger's clock may stray from the step
_MISSING_CODES = (-999, -999.9, -7999, -9900, -9999, -9999.9, -99999)


@dataclass(frozen=True)
class Readings:
    """A column in file order, with NaN for missing values, and where each row came from."""

    name: str
    values: Floats
    line_numbers: NDArray[np.int64]
    stamps: Stamps | None


def to_profile(readings: Readings, options: ReadOptions, shift_hours: float = 0) -> Profile:
    """Return the evenly spaced series, or name the row that keeps it from being one."""
    values, lines, stamps = _without_codes(readings.values), readings.line_numbers, readings.stamps
    if stamps is None or len(values) == 1:
        step_minutes = options.step_minutes or _step_from_count(lines)
        slots = np.arange(len(values))
        values = _filled(values, slots, lines, step_minutes, options.fill_gaps_minutes)
        return Profile(values, float(step_minutes), readings.name)

    order, time_s = _standard_time(stamps)
    values, lines, wall_s = values[order], lines[order], stamps.wall_s[order]
    labels = _Labels(wall_s, lines, stamps.is_dated)
    step_s = _usual_step_s(time_s)
    steps_s = np.diff(time_s)
    leaps = _skipped_leap_days(time_s, step_s) if stamps.is_dated else []
    steps_s[leaps] -= DAY_S
    slots = _slots(steps_s, step_s, labels, options.fill_gaps_minutes)
    if options.step_minutes and abs(options.step_minutes * 60 / step_s - 1) > 0.01:
        raise ValueError(
            f"step_minutes is {options.step_minutes:g}, but the stamps are {step_s / 60:g} minutes"
            " apart. Leave it out, or pass use_stamps=False."
        )
    values = _filled(values, slots, lines, step_s / 60, options.fill_gaps_minutes)

    # A series from one step after midnight up to a midnight is stamped at its steps' ends.
    ends_steps = round(wall_s[0] % DAY_S) == step_s and round(wall_s[-1]) % DAY_S == 0
    jitter_s = _JITTER_STEPS * step_s
    into_step_s = (time_s[0] + jitter_s) % DAY_S % step_s - jitter_s  # 00:30 in an hourly file
    start_s = time_s[0] - (step_s if ends_steps else into_step_s)
    day, clock_s = divmod(round(start_s + shift_hours * HOUR_S), DAY_S)
    return Profile(
        values,
        step_s / 60,
        readings.name,
        first_day=EPOCH + datetime.timedelta(day) if stamps.is_dated else None,
        start_minutes=clock_s / 60,
        skips_leap_days=len(leaps) > 0,
    )


@dataclass(frozen=True)
class _Labels:
    """Words for a row in a message."""

    wall_s: Floats
    lines: NDArray[np.int64]
    is_dated: bool

    def __getitem__(self, row: int) -> str:
        date, clock = str(np.datetime64(round(self.wall_s[row]), "s")).split("T")
        when = f"{date} {clock}" if self.is_dated else clock
        return f"line {self.lines[row]} ({when.removesuffix(':00')})"


def _without_codes(values: Floats) -> Floats:
    """Mark loggers' codes for "no reading" as missing, unless real values go that low too."""
    is_code = np.isin(values, _MISSING_CODES)
    if (values[~is_code] < max(_MISSING_CODES) / 2).any():
        return values
    return np.where(is_code, np.nan, values)


def _step_from_count(lines: NDArray[np.int64]) -> float:
    """Return the step at which a value on each of `lines` makes a year or a day."""
    count = len(lines)
    for days in (365, 366, 1):
        if count / days in USUAL_STEPS_PER_DAY:
            step_minutes = days * MINUTES_PER_DAY / count
            if days == 1 and count not in (24, STEPS_PER_DAY):
                _warn_of_guess(count, step_minutes)
            return step_minutes
    if count % STEPS_PER_DAY:
        raise ValueError(
            f"Nothing tells the time, and the {count:,} values on lines {lines[0]} to {lines[-1]}"
            " make neither a day nor a year at a usual step. If no row is missing, pass"
            " step_minutes=."
        )
    _warn_of_guess(count, STEP_MINUTES)
    return STEP_MINUTES


def _warn_of_guess(count: int, step_minutes: float) -> None:
    warnings.warn(
        f"Nothing tells the time, so {count:,} values are taken to be {step_minutes:g} minutes"
        " apart. Pass step_minutes= to confirm or correct that.",
        stacklevel=2,
    )


def _standard_time(stamps: Stamps) -> tuple[NDArray[np.int64], Floats]:
    """Return the rows from oldest to newest, and their times without daylight saving."""
    order = np.arange(len(stamps.wall_s))
    if np.median(np.diff(stamps.wall_s)) < 0:
        order = order[::-1]
    wall_s, offset_s = stamps.wall_s[order], stamps.offset_s[order]
    if (wall_s.max() - wall_s.min()) / DAY_S > MOST_DAYS:
        raise ValueError(f"The stamps span more than {MOST_DAYS:,} days, which is the limit.")
    if stamps.is_dated and np.ptp(offset_s) == 0:
        offset_s = _daylight_saving_s(wall_s)
    time_s = wall_s - (offset_s - offset_s.min())
    by_time = np.argsort(time_s, kind="stable")
    return order[by_time], time_s[by_time]


def _usual_step_s(time_s: Floats) -> float:
    steps_s = np.abs(np.diff(time_s))
    if not steps_s.any():
        raise ValueError("Every row has the same time. Pass use_stamps=False and step_minutes=.")
    step_s = float(np.quantile(steps_s[steps_s > 0], 0.5, method="lower"))
    if step_s > DAY_S:
        raise ValueError(f"The rows are {step_s / DAY_S:g} days apart. The longest step is a day.")
    whole_minutes_s = 60 * round(step_s / 60)
    return whole_minutes_s if abs(step_s - whole_minutes_s) < 0.05 * step_s else round(step_s, 3)


def _daylight_saving_s(wall_s: Floats) -> Floats:
    """Return the clock's lead at each row, if it jumps just when some region's clocks do."""
    jumps_s = np.round(np.diff(wall_s) - _usual_step_s(wall_s))
    at_night = (wall_s[:-1] + 2 * HOUR_S) % DAY_S <= 5 * HOUR_S
    rows = np.flatnonzero((np.abs(jumps_s) == HOUR_S) & at_night)
    lead_s = np.zeros(len(wall_s))
    for zone in _ZONES if len(rows) else ():
        changes = _clock_changes(zoneinfo.ZoneInfo(zone), wall_s.min(), wall_s.max())
        matches = [
            [
                row
                for row in rows
                if jumps_s[row] == jump_s and abs(wall_s[row] - noon_s) < 0.6 * DAY_S
            ]
            for noon_s, jump_s in changes
        ]
        if matches and all(matches):
            for row, *_ in matches:
                lead_s[row + 1 :] += jumps_s[row]
            break
    return lead_s


def _clock_changes(
    zone: zoneinfo.ZoneInfo, first_s: float, last_s: float
) -> list[tuple[float, float]]:
    """Return the noon after each night in the span when `zone`'s clocks change, and the jump."""
    midnights_s = np.arange(np.ceil(first_s / DAY_S) - 1, last_s / DAY_S) * DAY_S
    noons_s = midnights_s + DAY_S / 2
    offsets = [datetime.datetime.fromtimestamp(noon_s, zone).utcoffset() for noon_s in noons_s]
    jumps_s = np.diff([offset.total_seconds() if offset else 0 for offset in offsets])
    return [(noons_s[day + 1], jumps_s[day]) for day in np.flatnonzero(jumps_s)]


def _skipped_leap_days(time_s: Floats, step_s: float) -> list[int]:
    """Return the rows after which exactly a 29 February is left out, as weather files do."""
    rows = np.flatnonzero(np.diff(time_s) == DAY_S + step_s).tolist()
    middles = [
        EPOCH + datetime.timedelta(seconds=time_s[row] + (DAY_S + step_s) / 2) for row in rows
    ]
    return [row for row, day in zip(rows, middles, strict=True) if (day.month, day.day) == (2, 29)]


def _slots(
    steps_s: Floats, step_s: float, labels: _Labels, fill_minutes: float
) -> NDArray[np.int64]:
    """Return each row's place on the even axis."""
    steps = np.round(steps_s / step_s).astype(np.int64)
    is_uneven = np.abs(steps_s / step_s - steps) > _JITTER_STEPS
    gaps_minutes = (steps - 1) * step_s / 60
    is_gap = gaps_minutes > fill_minutes
    if (is_wrong := is_uneven | is_gap | (steps == 0)).any():
        row = int(is_wrong.argmax())
        between = f"{labels[row]} and {labels[row + 1]}"
        if is_uneven[row]:
            raise ValueError(
                f"The step is {step_s / 60:g} minutes, but {between} are"
                f" {steps_s[row] / 60:g} minutes apart."
            )
        if steps[row] == 0:
            raise ValueError(
                f"The same time comes twice: {between}. Keep one row for each time, or pass"
                " use_stamps=False to take the rows as they come."
            )
        raise ValueError(_gap(f"between {between}", gaps_minutes[is_gap]))
    return np.concatenate([[0], np.cumsum(steps)])


def _filled(
    values: Floats,
    slots: NDArray[np.int64],
    lines: NDArray[np.int64],
    step_minutes: float,
    fill_minutes: float,
) -> Floats:
    """Return a value for every slot, bridging the gaps that the user allows."""
    known = ~np.isnan(values)
    if not known.any():
        raise ValueError("The column has no values.")
    edges = np.concatenate([[-1], slots[known], [slots[-1] + 1]])
    gaps_minutes = (np.diff(edges) - 1) * step_minutes
    if (is_gap := gaps_minutes > fill_minutes).any():
        line = lines[np.searchsorted(slots, edges[is_gap.argmax()] + 1)]
        raise ValueError(_gap(f"from line {line}, whose value is missing", gaps_minutes[is_gap]))
    return np.interp(np.arange(slots[-1] + 1), slots[known], values[known])


def _gap(where: str, gaps_minutes: Floats) -> str:
    others = f", the first of {len(gaps_minutes):,}" if len(gaps_minutes) > 1 else ""
    return (
        f"There is a gap of {gaps_minutes[0]:.10g} minutes {where}{others}. Complete the file, or"
        f" pass fill_gaps_minutes={math.ceil(gaps_minutes.max())} to interpolate."
    )
