"""Reading one time series from a file."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core import validation
from gridgym.core.arrays import Floats
from gridgym.profiles import weather
from gridgym.profiles.columns import time_columns, value_columns
from gridgym.profiles.numerals import read_numbers
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import Profile
from gridgym.profiles.stamps import StampReader
from gridgym.profiles.table import find_table
from gridgym.profiles.text import read_lines
from gridgym.profiles.timeline import Readings, to_profile


def read_profile(
    path: str | os.PathLike[str], column: str | int | None = None, **options: Any
) -> Profile:
    """Read one series from a CSV, text or weather file, which may be gzipped.

    Args:
        path: The file, of at most 200 MB.
        column: A heading, in any case, or a position from 0. Left out, it is the only numeric
            column, or the global horizontal irradiance of a weather file.
        **options: For what the file leaves open:

            - step_minutes: the step of a file that does not tell the time.
            - day_first: whether 01/02/2024 is in February.
            - decimal: "." or ",".
            - separator: ",", ";", "|", a tab, or " " for runs of spaces.
            - encoding: that of a file which is not Unicode; "windows-1252" by default.
            - fill_gaps_minutes: the longest gap to interpolate across; 0 by default.
            - use_stamps: False takes the rows as they come, whatever their dates and times.

    Returns:
        The values and their step as in the file, neither rescaled nor resampled.

    Raises:
        ValueError: The file has a gap, a bad value, or an ambiguous column, date or number.
    """
    settings = validation.from_arguments(ReadOptions, {"column": column, **options})
    try:
        return _read(Path(path).expanduser(), settings)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _read(path: Path, options: ReadOptions) -> Profile:
    text = weather.as_table_lines(read_lines(path, options.encoding))
    table = find_table(text, options.separator)
    columns = value_columns(table, options.column)
    roles = time_columns(table) if options.use_stamps else {}
    rows = table.rows([*columns, *roles.values()])
    by_column = [read_numbers(table, rows, column, options.decimal) for column in columns]
    values = np.column_stack(by_column).ravel()
    lines = np.repeat(rows.line_numbers, len(columns))
    stamps = StampReader(table, rows, roles, options).read()
    if stamps is not None:
        stamps = stamps.across_the_day(len(columns))
    elif _ends_with_total(values):
        values, lines = values[:-1], lines[:-1]
    if len(table.columns) == 1:
        values, lines = _with_empty_lines_as_gaps(values, lines)
    readings = Readings(columns[0].name if len(columns) == 1 else "", values, lines, stamps)
    return to_profile(readings, options, weather.hours_behind_site(table))


def _ends_with_total(values: Floats) -> bool:
    """Spot a sum under the column, which in a table without stamps may carry no label."""
    above, last = values[:-1], values[-1]
    stands_out = len(above) > 0 and abs(last) > 3 * np.abs(above).max()
    return bool(stands_out and np.isclose(last, above.sum(), rtol=1e-3))


def _with_empty_lines_as_gaps(
    values: Floats, lines: NDArray[np.int64]
) -> tuple[Floats, NDArray[np.int64]]:
    """Count a bare column's empty lines as missing values, unless it is complete without them."""
    is_double_spaced = (np.diff(lines) > 1).all()
    if len(values) % 24 == 0 or is_double_spaced:
        return values, lines
    every_line = np.arange(lines[0], lines[-1] + 1)
    padded = np.full(len(every_line), np.nan)
    padded[lines - lines[0]] = values
    return padded, every_line
