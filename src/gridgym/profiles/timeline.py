"""Putting rows on an even axis of standard time: order, leap days, repeats and gaps."""

import datetime
import math
import zoneinfo

import numpy as np
import pandas as pd

from gridgym.core.arrays import Floats
from gridgym.profiles import zones
from gridgym.profiles.dates import EPOCH
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import require_fine_step
from gridgym.profiles.resampling import DAY_S, MOST_DAYS
from gridgym.profiles.stamps import Stamps
from gridgym.profiles.table import Column

_JITTER_STEPS = 0.1  # how far a logger's clock may stray from the step


def usual_step_s(wall_s: Floats, stated_minutes: float | None) -> float:
    """Return the usual time between stamps."""
    steps_s = np.diff(np.unique(wall_s))
    if len(steps_s) == 0:
        raise ValueError("A series needs more than one time.")
    if steps_s.sum() > MOST_DAYS * DAY_S:
        raise ValueError(f"The stamps span more than {MOST_DAYS:,} days, which is the limit.")
    step_s = float(np.quantile(steps_s, 0.5, method="lower"))
    require_fine_step(step_s / 60)
    if stated_minutes and abs(stated_minutes * 60 / step_s - 1) > 0.05:
        raise ValueError(
            f"step_minutes is {stated_minutes:g}, but the stamps are {step_s / 60:g} minutes apart."
            " Leave it out, or pass use_stamps=False."
        )
    whole_minutes_s = 60 * round(step_s / 60)
    return whole_minutes_s if abs(step_s - whole_minutes_s) < 0.05 * step_s else round(step_s, 3)


def standard_starts_s(
    values: pd.DataFrame, stamps: Stamps, step_s: float, options: ReadOptions
) -> Floats:
    """Return when each row's step starts on standard time, or NaN if the clock skips that time."""
    wall_s, offset_s = stamps.wall_s, stamps.offset_s
    jitter_s = _JITTER_STEPS * step_s
    marks = "start" if options.cumulative else options.stamps or stamps.marks
    ends_s = np.array([wall_s.min() - step_s, wall_s.max()])
    if marks is None and ((ends_s + jitter_s) % DAY_S <= 2 * jitter_s).all():
        raise ValueError(
            "The stamps run from one step after midnight to a midnight, so they may mark the ends"
            ' of their steps. Pass stamps="end" or stamps="start".'
        )
    # Unless it is known to mark an end or a start, a stamp may lie anywhere within its step.
    first_s = wall_s.min() - np.array([0, np.nan_to_num(offset_s[0])])  # on its clock and in UTC
    into_step_s = min((first_s + jitter_s) % DAY_S % step_s) - jitter_s
    if marks is None or into_step_s <= jitter_s:
        wall_s = wall_s - into_step_s
    if marks == "end":
        wall_s = wall_s - step_s

    has_value = values.notna().any(axis=1).to_numpy()
    if not has_value.any():
        raise ValueError("The column has no values.")
    zone = zoneinfo.ZoneInfo(options.timezone) if options.timezone else stamps.zone
    if stamps.is_dated and np.isnan(offset_s).any():
        # Where the clock changes, the end of a step is written by the old clock or by the new.
        lags_s = [0, step_s] if marks == "end" else [0.0]
        even_s = wall_s.min() + np.round((wall_s - wall_s.min()) / step_s) * step_s
        zone, lag_s = zones.zone_shown(even_s[has_value], step_s, lags_s, zone)
        offset_s = zones.offsets_s(even_s + lag_s, zone) if zone else offset_s * np.nan
        if zone and (is_lost := has_value & np.isnan(offset_s)).any():
            raise ValueError(
                f"Line {values.index[is_lost][0]} has a time that the zone's clocks skip. If the"
                ' stamps have no daylight saving, pass timezone="UTC" to keep them as they are.'
            )
    if np.isnan(offset_s).all():
        return wall_s
    standard_s = zones.standard_offset_s(zone, wall_s[0]) if zone else offset_s.min()
    return wall_s - offset_s + standard_s


def on_even_axis(
    values: pd.DataFrame, start_s: Floats, step_s: float, options: ReadOptions, labels: list[Column]
) -> tuple[Floats, bool]:
    """Return a row of `values` for every step, and whether a 29 February was left out."""
    order = np.argsort(start_s, kind="stable")[: np.isfinite(start_s).sum()]  # NaN sorts last
    rows, lines, start_s = values.to_numpy()[order], values.index[order], start_s[order]
    steps = np.diff(start_s) / step_s
    leaps = [
        row
        for row in np.flatnonzero(np.isclose(steps, 1 + DAY_S / step_s))
        if f"{EPOCH + datetime.timedelta(seconds=start_s[row] + DAY_S / 2):%m-%d}" == "02-29"
    ]
    steps[leaps] = 1
    if (is_uneven := np.abs(steps - np.round(steps)) > _JITTER_STEPS).any():
        row = is_uneven.argmax()
        raise ValueError(
            f"The step is {step_s / 60:g} minutes, but lines {lines[row]} and {lines[row + 1]} are"
            f" {steps[row] * step_s / 60:g} minutes apart."
        )
    slots = np.concatenate([[0], np.cumsum(np.round(steps))])
    is_same = np.isclose(rows[:-1], rows[1:], rtol=0, atol=0, equal_nan=True).all(axis=1)
    if (clashes := (np.diff(slots) == 0) & ~is_same).any():
        raise ValueError(_twice(lines[clashes.argmax() :][:2], labels))
    filled = [_filled(column, slots, lines, step_s, options.fill_gaps_minutes) for column in rows.T]
    return np.column_stack(filled), len(leaps) > 0


def _twice(lines: pd.Index, labels: list[Column]) -> str:
    message = f"The same time comes twice, on lines {lines[0]} and {lines[1]}."
    for label in sorted(labels, key=lambda label: label.cells.nunique()):
        one, other = label.cells[lines].tolist()
        if one != other and label.cells.nunique() <= len(label.cells) / 2:
            return f"{message} If series are stacked, pass where={ {label.name: one} }."
    return f"{message} Keep one row for each time, or pass timezone= if the clocks changed."


def _filled(
    values: Floats, slots: Floats, lines: pd.Index, step_s: float, fill_minutes: float
) -> Floats:
    known = ~np.isnan(values)
    edges = np.concatenate([[-1], slots[known], [slots[-1] + 1]])
    gaps_minutes = (np.diff(edges) - 1) * step_s / 60
    if (is_gap := gaps_minutes > fill_minutes).any():
        row = np.searchsorted(slots, edges[is_gap.argmax()] + 1)
        place = "before line {}" if known[row] else "from line {}, whose value is missing"
        raise ValueError(
            f"There is a gap of {gaps_minutes[is_gap][0]:.10g} minutes {place.format(lines[row])}."
            f" Mend it, or pass fill_gaps_minutes={math.ceil(gaps_minutes.max())} to interpolate."
        )
    return np.interp(np.arange(slots[-1] + 1), slots[known], values[known])
