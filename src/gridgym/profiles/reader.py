"""Reading time series from a file or from pandas."""

import csv
import dataclasses
import datetime
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridgym.core import validation
from gridgym.profiles import columns, readings, timeline, weather
from gridgym.profiles.dates import EPOCH
from gridgym.profiles.files import read_lines
from gridgym.profiles.layout import find_table
from gridgym.profiles.numerals import read_numbers
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import Profile
from gridgym.profiles.resampling import DAY_S, HOUR_S
from gridgym.profiles.roles import role_of
from gridgym.profiles.stamps import Stamps, across_the_day, read_stamps
from gridgym.profiles.table import Table


def read_profile(
    path: str | os.PathLike[str] | pd.Series | pd.DataFrame,
    column: str | int | Sequence[str | int] | None = None,
    **options: Any,
) -> Profile:
    """Read a series at its own step, in its own unit, and on standard time.

    Args:
        path: A CSV, text, .xlsx or weather file, or a pandas Series or DataFrame.
        column: A heading or a position from 0, a list of them, or "*" for all that hold numbers.
        **options: What the file leaves open, as [Profiles](profiles.md#options) lists it.

    Raises:
        ValueError: A value is bad or missing, or the meaning is open. The message says which.
    """
    settings = validation.from_arguments(ReadOptions, {"column": column, **options})
    if isinstance(path, pd.Series | pd.DataFrame):
        try:
            return _read(Table.from_pandas(path), settings, takes_all=path.ndim > 1)
        except ValueError as error:
            raise ValueError(
                f"In the {type(path).__name__} (line 1 is its first row): {error}"
            ) from None
    try:
        lines = read_lines(Path(path).expanduser(), settings.encoding)
        return _read(weather.read_table(lines) or find_table(lines, settings.separator), settings)
    except (ValueError, csv.Error) as error:
        advice = "Any other layout can be loaded with pandas, and passed with a time index."
        raise ValueError(f"{path}: {error}\n{advice}") from None


def _read(table: Table, options: ReadOptions, takes_all: bool = False) -> Profile:
    table = columns.rows_where(table, options.where)
    across = columns.day_across(table) if options.column is None else []
    chosen = across or columns.value_columns(table, options, takes_all)
    names = tuple(column.name for column in chosen)
    labels = [column for column in table.columns if column not in chosen and not role_of(column)]
    values = np.column_stack([read_numbers(table, column, options.decimal) for column in chosen])
    if readings.ends_with_total(values):
        table, values = table.rows(slice(-1)), values[:-1]
    frame = pd.DataFrame(readings.without_codes(values), table.lines)

    stamps = read_stamps(table, options) if options.use_stamps else None
    if across:
        frame = pd.DataFrame(frame.to_numpy().ravel(), table.lines.repeat(len(across)))
        stamps, names = across_the_day(stamps, len(table.lines), len(across)), ("",)
    elif stamps is None:
        step_minutes = options.step_minutes or readings.step_from_count(table.lines)
        stamps = Stamps.every(60 * step_minutes, len(frame))
    elif clocks := weather.clocks(table):
        offset_s = np.full(len(frame), clocks[0] * HOUR_S)
        stamps = dataclasses.replace(stamps, offset_s=offset_s, zone=clocks[1])

    step_s = timeline.usual_step_s(stamps.wall_s, options.step_minutes)
    start_s = timeline.standard_starts_s(frame, stamps, step_s, options)
    values, skips_leap_days = timeline.on_even_axis(frame, start_s, step_s, options, labels)
    values = readings.as_rates(values, step_s, options.cumulative)
    day, clock_s = divmod(round(np.nanmin(start_s)), DAY_S)
    is_named = len(names) > 1 or columns.asks_for_several(options.column)
    return Profile(
        values if is_named else values[:, 0],
        step_s / 60,
        name="" if is_named else names[0],
        first_day=EPOCH.date() + datetime.timedelta(day) if stamps.is_dated else None,
        start_minutes=clock_s / 60,
        skips_leap_days=skips_leap_days,
        names=names if is_named else (),
        is_utc=not (stamps.offset_s.any() or stamps.zone or options.timezone),
    )
