"""Which rows and columns hold the values."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridgym.profiles import weather
from gridgym.profiles.cells import CLOCK
from gridgym.profiles.dates import clock_s
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.resampling import DAY_S, HOUR_S, USUAL_STEPS_PER_DAY
from gridgym.profiles.roles import role_of
from gridgym.profiles.table import Column, Table

_FEWEST_ACROSS = 20
_TIME_OF_DAY = re.compile(rf"({CLOCK}).*|(?:h|he|hr|hour)?[ _]?(\d+[.,]?\d*)", re.IGNORECASE)


def rows_where(table: Table, where: Mapping[str, Any]) -> Table:
    """Return the table of one series among several that are stacked in it."""
    for heading, wanted in where.items():
        labels = table.find(heading).cells.astype(str).str.strip()
        chosen = labels.str.casefold() == str(wanted).casefold()
        if not chosen.any():
            raise ValueError(f"{heading!r} is never {wanted!r}, only {list(labels.unique()[:12])}.")
        table = table.rows(chosen)
    return table


def asks_for_several(column: object) -> bool:
    """Tell whether the option `column` asks for named shapes."""
    return isinstance(column, list | tuple) or column == "*"


def value_columns(table: Table, options: ReadOptions, takes_all: bool) -> list[Column]:
    """Return the columns asked for, or else the only one of numbers, or a weather file's sun."""
    wanted: Any = options.column
    if isinstance(wanted, list | tuple) and wanted:
        return [table.find(name) for name in wanted]
    if wanted not in (None, "*"):
        return [table.find(wanted)]
    taken = [table.find(name) for name in (*options.where, options.time_column) if name is not None]
    numeric = [c for c in table.columns if c.kind == "number" and not (role_of(c) or c in taken)]
    if len(numeric) > 1 and not numeric[0].name:  # perhaps an index saved by pandas or R
        counts = pd.to_numeric(numeric[0].cells, errors="coerce")
        if counts.iloc[0] <= 1 < counts.iloc[-1] and counts.diff().nunique() == 1:
            del numeric[0]
    if not numeric:
        raise ValueError(f"No column holds numbers but the time: {table.listed(table.columns)}.")
    if wanted == "*":
        return numeric
    numeric = weather.irradiance(table, numeric) or numeric
    if len(numeric) > 1 and not takes_all:
        raise ValueError(
            f"Several columns hold numbers: {table.listed(numeric)}. Pass column= for one, a list"
            ' or "*", and time_column= if one tells the time.'
        )
    return numeric


def day_across(table: Table) -> list[Column]:
    """Return the columns of a table with a day to the row: a lone row, or one headed by times."""
    if any(c.cells.dtype.kind == "M" and c.cells.dt.hour.any() for c in table.columns):
        return []  # the rows are hours, so a heading such as "1" is a load's name
    numeric = [column for column in table.columns if column.kind == "number"]
    if len(table.lines) == 1 and not any(column.name for column in numeric):
        return numeric if len(numeric) in USUAL_STEPS_PER_DAY else []
    headed = {column: match for column in numeric if (match := _TIME_OF_DAY.fullmatch(column.name))}
    if len(headed) < _FEWEST_ACROSS:
        return []
    hours = [float(match[2].replace(",", ".")) for match in headed.values() if match[2]]
    times = [clock_s(match[1]) for match in headed.values() if match[1]] or hours
    steps = np.diff(times) % DAY_S  # the last heading may be 0:00, for the end of the day
    is_even = np.ptp(steps) <= 0.1 * steps[0] and len(headed) in USUAL_STEPS_PER_DAY
    if not is_even or min(times[0], times[-1]) > HOUR_S:
        raise ValueError(
            f"{len(headed)} headings look like times of day, but they do not run evenly from"
            " midnight to midnight. Mend them, or pass column= if they are names."
        )
    return list(headed)[:: 1 if times[0] < times[1] else -1]
