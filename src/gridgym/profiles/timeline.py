"""Putting the rows on an even axis of standard time."""

import math
import zoneinfo

import numpy as np
import pandas as pd

from gridgym.core.arrays import Floats
from gridgym.profiles import zones
from gridgym.profiles.cells import refuse
from gridgym.profiles.columns import Column
from gridgym.profiles.dates import DAY, EPOCH, MINUTE, ZERO
from gridgym.profiles.profile import ReadOptions, require_fine_step
from gridgym.profiles.resampling import MOST_DAYS
from gridgym.profiles.stamps import Stamps

_JITTER_STEPS = 0.1  # how far a logger's clock may stray from the step


def usual_step(wall: pd.Series, stated_minutes: float | None) -> pd.Timedelta:
    """Return the usual time between stamps."""
    if not ZERO < wall.max() - wall.min() <= MOST_DAYS * DAY:
        raise ValueError(f"The stamps must differ, and span at most {MOST_DAYS:,} days.")
    steps = wall.sort_values().diff()
    step = steps[steps > ZERO].quantile(interpolation="lower")
    require_fine_step(minutes := step / MINUTE)
    if stated_minutes and abs(stated_minutes / minutes - 1) > 0.05:
        raise ValueError(
            f"step_minutes is {stated_minutes:g}, but the stamps are {minutes:g} minutes apart."
            " Leave it out, or pass use_stamps=False."
        )
    return step.round("min" if abs(minutes - round(minutes)) < 0.05 * minutes else "ms")


def _local_starts(stamps: Stamps, step: pd.Timedelta, marks: str | None) -> pd.Series:
    """Return when each row's step starts, on the clock that it is written by."""
    jitter = _JITTER_STEPS * step
    first, last = stamps.wall.agg(["min", "max"]) - EPOCH + jitter
    if marks is None and max((first - step) % DAY, last % DAY) <= 2 * jitter:
        raise ValueError(
            "The stamps run from one step after midnight to a midnight, so they may mark the ends"
            ' of their steps. Pass stamps="end" or stamps="start".'
        )
    # Unless it is known to mark an end or a start, a stamp may lie anywhere within its step.
    first_in_utc = first if stamps.offset is None else first - stamps.offset.iloc[0]
    into_step = min(first % DAY % step, first_in_utc % DAY % step) - jitter
    starts = stamps.wall - into_step if marks is None or into_step <= jitter else stamps.wall
    return starts - step if marks == "end" else starts


def standard_starts(
    stamps: Stamps, step: pd.Timedelta, has_value: pd.Series, options: ReadOptions
) -> pd.Series:
    """Return when each row's step starts on standard time, or NaT if the clock skips that time."""
    marks = "start" if options.cumulative else options.stamps or stamps.marks
    starts, offset = _local_starts(stamps, step, marks), stamps.offset
    zone = zoneinfo.ZoneInfo(options.timezone) if options.timezone else stamps.zone
    if offset is None and stamps.is_dated:
        # Where the clock changes, the end of a step is written by the old clock or by the new.
        lags = [ZERO, step] if marks == "end" else [ZERO]
        even = starts.min() + (starts - starts.min()).dt.round(step)
        zone, lag = zones.zone_shown(even[has_value], step, lags, zone)
        if zone:
            offset = zones.offsets(even + lag, zone)
            refuse(
                has_value & offset.isna(),
                "has a time that the zone's clocks skip. If the stamps have no daylight saving,"
                ' pass timezone="UTC" to keep them as they are',
            )
    if offset is None:
        return starts
    return starts - offset + (zones.standard_offset(zone, starts.min()) if zone else offset.min())


def on_even_axis(
    values: pd.DataFrame,
    starts: pd.Series,
    step: pd.Timedelta,
    fill_minutes: float,
    labels: list[Column],
) -> tuple[Floats, bool]:
    """Return a row of `values` for every step, and whether a 29 February was left out."""
    order = np.argsort(starts.to_numpy(), stable=True)[: starts.count()]  # NaT sorts last
    values, starts = values.iloc[order], starts.iloc[order]
    apart = starts.diff().fillna(ZERO)
    skipped = (starts - DAY / 2).where(apart == DAY + step).dt
    is_leap = (skipped.month == 2) & (skipped.day == 29)
    steps = (apart / step).mask(is_leap, 1)
    is_uneven = (steps - steps.round()).abs() > _JITTER_STEPS
    odd, usual = apart.iloc[is_uneven.argmax()] / MINUTE, step / MINUTE
    refuse(is_uneven, f"and the time before it are {odd:g} minutes apart, on a step of {usual:g}")
    slots = steps.round().cumsum().to_numpy()
    rows = values.to_numpy(na_value=np.inf)
    clashes = (np.diff(slots) == 0) & (rows[1:] != rows[:-1]).any(axis=1)
    if clashes.any():
        raise ValueError(_twice(values.index[clashes.argmax() :][:2], labels))
    filled = [_filled(column, slots, usual, fill_minutes) for _, column in values.items()]
    return np.column_stack(filled), bool(is_leap.any())


def _twice(lines: pd.Index, labels: list[Column]) -> str:
    """Word the complaint about two values for one time, with a label that tells them apart."""
    message = f"The same time comes twice, on lines {lines[0]} and {lines[1]}."
    counts = {column: column.cells.nunique() for column in labels}
    for column in sorted(labels, key=counts.__getitem__):
        one, other = column.cells[lines].tolist()
        if one != other and counts[column] <= len(column.cells) / 2:
            return f"{message} If series are stacked, pass where={ {column: one} }."
    return f"{message} Keep one row for each time, or pass timezone= if the clocks changed."


def _filled(values: pd.Series, slots: Floats, step_minutes: float, most_minutes: float) -> Floats:
    """Return a value for every slot, by interpolating across gaps of up to `most_minutes`."""
    known = values.notna().to_numpy()
    edges = np.r_[-1, slots[known], slots[-1] + 1]
    gaps_minutes = (np.diff(edges) - 1) * step_minutes
    if (is_gap := gaps_minutes > most_minutes).any():
        row = slots.searchsorted(edges[is_gap.argmax()] + 1)
        place = "before line {}" if known[row] else "from line {}, whose value is missing"
        raise ValueError(
            f"There is a gap of {gaps_minutes[is_gap][0]:.10g} minutes"
            f" {place.format(values.index[row])}. Mend it, or pass"
            f" fill_gaps_minutes={math.ceil(gaps_minutes.max())} to interpolate."
        )
    return np.asarray(np.interp(np.arange(edges[-1]), slots[known], values.to_numpy()[known]))
