"""From a file or a pandas object to a profile: choosing the values, and what they stand for."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridgym.core.arrays import Floats
from gridgym.profiles import timeline, weather
from gridgym.profiles.cells import CLOCK
from gridgym.profiles.columns import Column, find, from_pandas
from gridgym.profiles.dates import DAY, EPOCH, HOUR, MINUTE, read_clock
from gridgym.profiles.profile import Profile, ReadOptions
from gridgym.profiles.resampling import MINUTES_PER_DAY, USUAL_STEPS_PER_DAY
from gridgym.profiles.stamps import Stamps, read_stamps
from gridgym.profiles.table import find_table
from gridgym.profiles.text import UNPACKING_ERRORS, read_text

_MISSING_CODES = (-999, -999.9, -7999, -9900, -9999, -9999.9, -99999)
_TIME_OF_DAY = re.compile(rf"({CLOCK}).*|(?:h|he|hr|hour)?[ _]?(\d+[.,]?\d*)", re.IGNORECASE)
_FEWEST_ACROSS = 20
_HEAD_CHARACTERS = 5000  # in which a file describes its site and its clock


def read(source: Any, options: ReadOptions) -> Profile:
    """Read a path or a pandas object, and name it in any complaint."""
    if isinstance(source, pd.Series | pd.DataFrame):
        try:
            table = from_pandas(source, options.decimal)
            return _profile(table, options, takes_all=source.ndim > 1)
        except ValueError as error:
            subject = f"In the {type(source).__name__} (line 1 is its first row)"
            raise ValueError(f"{subject}: {error}") from None
    try:
        text = read_text(Path(source).expanduser(), options.encoding)
        table = weather.read_table(text) if weather.needs_pvlib(text) else find_table(text, options)
        return _profile(table, options, text[:_HEAD_CHARACTERS])
    except (ValueError, KeyError, OverflowError, csv.Error, *UNPACKING_ERRORS) as error:
        advice = "Any other layout can be loaded with pandas, and passed with a time index."
        raise ValueError(f"{source}: {error}\n{advice}") from None


def _profile(
    table: list[Column], options: ReadOptions, head: str = "", takes_all: bool = False
) -> Profile:
    for heading, wanted in options.where.items():
        _keep(table, _rows_where(find(table, heading), wanted))
    across = _day_across(table) if options.column is None else []
    chosen = across or _value_columns(table, options, head, takes_all)
    values = _readings(chosen)
    _keep(table, slice(len(values)))  # without a total

    stamps = read_stamps(table, options, head) if options.use_stamps else None
    if across:
        values = values.stack().droplevel(1).to_frame()
        stamps = _across_the_day(stamps, values.index, len(across))
    elif stamps:
        weather.set_clock(stamps, head, chosen)
    else:
        step_minutes = options.step_minutes or _step_from_count(values.index)
        stamps = Stamps(EPOCH + _counted(values.index) * (step_minutes * MINUTE))

    if not values.count().all():
        raise ValueError("A column has no values.")
    step = timeline.usual_step(stamps.wall, options.step_minutes)
    starts = timeline.standard_starts(stamps, step, values.notna().any(axis=1), options)
    labels = [column for column in table if not (column.role or column in chosen)]
    even, skips_leap_days = timeline.on_even_axis(
        values, starts, step, options.fill_gaps_minutes, labels
    )
    rates = _as_rates(even, step, options.cumulative)
    first = starts.min().round("s")
    names = ("",) if across else tuple(column.name for column in chosen)
    is_named = len(names) > 1 or isinstance(options.column, list | tuple) or options.column == "*"
    is_utc = stamps.offset is not None and not stamps.offset.any()
    return Profile(
        rates if is_named else rates[:, 0],
        step / MINUTE,
        name="" if is_named else names[0],
        first_day=first.date() if stamps.is_dated else None,
        start_minutes=(first - first.normalize()) / MINUTE,
        skips_leap_days=skips_leap_days,
        names=names if is_named else (),
        is_utc=is_utc and not (stamps.zone or options.timezone),
    )


def _keep(table: list[Column], rows: pd.Series | slice) -> None:
    for column in table:
        column.cells = column.cells[rows]


def _rows_where(column: Column, wanted: object) -> pd.Series:
    """Return which rows hold one series, among several that are stacked."""
    labels = column.cells.astype(str).str.strip()
    rows = labels.str.casefold() == str(wanted).casefold()
    if not rows.any():
        raise ValueError(f"{column} is never {wanted!r}, only {list(labels.unique()[:12])}.")
    return rows


def _value_columns(
    table: list[Column], options: ReadOptions, head: str, takes_all: bool
) -> list[Column]:
    """Return the columns asked for, or else the only one of numbers, or a weather file's sun."""
    wanted: Any = options.column
    if isinstance(wanted, list | tuple) and wanted:
        return [find(table, name) for name in wanted]
    if wanted not in (None, "*"):
        return [find(table, wanted)]
    taken = [find(table, n) for n in (*options.where, options.time_column) if n is not None]
    numeric = [c for c in table if c.kind == "number" and not (c.role or c in taken)]
    if len(numeric) > 1 and not numeric[0].name:  # perhaps an index saved by pandas or R
        counts = pd.to_numeric(numeric[0].cells, errors="coerce")
        if counts.iloc[0] <= 1 < counts.iloc[-1] and counts.diff().nunique() == 1:
            del numeric[0]
    if not numeric:
        raise ValueError(f"No column holds numbers but the time: {table[:12]}.")
    if wanted == "*":
        return numeric
    numeric = weather.irradiance(numeric, head) or numeric
    if len(numeric) > 1 and not takes_all:
        raise ValueError(
            f"Several columns hold numbers: {numeric[:12]}. Pass column= for one, a list or"
            ' "*", and time_column= if one tells the time.'
        )
    return numeric


def _day_across(table: list[Column]) -> list[Column]:
    """Return the columns of a table with a day to the row: a lone row, or one headed by times."""
    numeric = [column for column in table if column.kind == "number"]
    if len(table[0].cells) == 1 and not any(column.name for column in numeric):
        return numeric if len(numeric) in USUAL_STEPS_PER_DAY else []
    headed = {column: match for column in numeric if (match := _TIME_OF_DAY.fullmatch(column.name))}
    has_hours = any(c.cells.dtype.kind == "M" and c.cells.dt.hour.any() for c in table)
    if len(headed) < _FEWEST_ACROSS or has_hours:  # a heading such as "1" is then a load's name
        return []
    clocks = [read_clock(match[1]) / HOUR for match in headed.values() if match[1]]
    hours = clocks or [float(match[2].replace(",", ".")) for match in headed.values()]
    steps = np.diff(hours) % 24  # the last heading may be 0:00, for the end of the day
    is_even = np.ptp(steps) <= 0.1 * steps[0] and len(headed) in USUAL_STEPS_PER_DAY
    if not is_even or min(hours[0], hours[-1]) > 1:
        raise ValueError(
            f"{len(headed)} headings look like times of day, but they do not run evenly from"
            " midnight to midnight. Mend them, or pass column= if they are names."
        )
    return list(headed)[:: 1 if hours[0] < hours[1] else -1]


def _across_the_day(rows: Stamps | None, lines: pd.Index, per_day: int) -> Stamps:
    """Return the stamps of the values on `lines` that each hold a day."""
    elapsed = _counted(lines) * DAY / per_day
    if not (rows and rows.is_dated):
        return Stamps(EPOCH + elapsed)
    offset = None if rows.offset is None else rows.offset.repeat(per_day)
    return Stamps(rows.wall.repeat(per_day) + elapsed % DAY, True, offset, "start", rows.zone)


def _counted(lines: pd.Index) -> pd.Series:
    return pd.Series(range(len(lines)), lines)


def _readings(chosen: list[Column]) -> pd.DataFrame:
    """Return the numbers, without an unlabelled total and loggers' codes for "no reading"."""
    values = pd.DataFrame(np.transpose([c.numbers() for c in chosen]), chosen[0].cells.index)
    above, last = values[:-1], values.iloc[-1]
    stands_out = last.abs().max() > 3 * above.abs().max().max()
    if stands_out and np.allclose(last, above.sum(), rtol=1e-3):
        values = above
    is_code = values.isin(_MISSING_CODES)
    goes_low = (values.mask(is_code) < max(_MISSING_CODES) / 2).any()  # so the codes may be real
    return values.mask((is_code & ~goes_low) | np.isinf(values))


def _step_from_count(lines: pd.Index) -> float:
    """Return the step in minutes, if the count of values can hardly be read another way."""
    for days, usual in ((1, (24, 96)), (365, USUAL_STEPS_PER_DAY), (366, USUAL_STEPS_PER_DAY)):
        if len(lines) / days in usual:
            return days * MINUTES_PER_DAY / len(lines)
    raise ValueError(
        f"Nothing tells the time of the {len(lines):,} values on lines {lines[0]} to {lines[-1]}."
        " If none is missing, pass step_minutes=."
    )


def _as_rates(values: Floats, step: pd.Timedelta, cumulative: bool | None) -> Floats:
    """Return what each step adds to a meter's register. Refuse a register that is not declared."""
    rises = np.diff(values, axis=0)
    if cumulative:
        is_reset = (rises < 0) & (np.roll(rises, 1, axis=0) == 0)  # at rest, so nothing is lost
        if len(running := values[:-1][(rises < 0) & ~is_reset]):
            raise ValueError(f"The register falls from {running[0]:.10g}, while it is running.")
        return np.where(is_reset, values[1:], rises)
    # A power falls every day, and a register only when it is reset.
    falls, weeks = (rises < 0).sum(axis=0), len(values) * (step / DAY) / 7
    if cumulative is None and ((falls <= weeks) & ((rises > 0).sum(axis=0) > 3 + 10 * falls)).any():
        raise ValueError(
            "The values only rise, as a meter's running register does. Pass cumulative=True to"
            " take their differences, or cumulative=False if they are a power."
        )
    return values
