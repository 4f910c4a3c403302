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
from gridgym.profiles.resampling import DAY_S, USUAL_STEPS_PER_DAY
from gridgym.profiles.roles import role_of
from gridgym.profiles.table import Column, Table

_TIME_OF_DAY = re.compile(rf"({CLOCK}).*|(?:h|he|hr|hour)?[ _]?(\d+(?:\.\d+)?)", re.IGNORECASE)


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
    if wanted not in (None, "*"):
        return [table.find(name) for name in (asks_for_several(wanted) and wanted) or [wanted]]
    taken = [table.find(name) for name in (*options.where, options.time_column) if name is not None]
    numeric = [c for c in table.columns if c.kind == "number" and not (role_of(c) or c in taken)]
    if len(numeric) > 1 and not numeric[0].name:  # perhaps an index saved by pandas or R
        counts = pd.to_numeric(numeric[0].cells, errors="coerce")
        if counts.iloc[0] <= 1 < counts.iloc[-1] and counts.diff().nunique() == 1:
            del numeric[0]
    if not numeric:
        raise ValueError(f"No column holds numbers but the time: {table.listed(table.columns)}.")
    numeric = (not wanted and weather.irradiance(table, numeric)) or numeric
    if len(numeric) > 1 and not (wanted or takes_all):
        raise ValueError(
            f"Several columns hold numbers. Pass column= from: {table.listed(numeric)}."
        )
    return numeric


def day_across(table: Table) -> list[Column]:
    """Return the columns of a table with a day to the row: a lone row, or one headed by times."""
    numeric = [column for column in table.columns if column.kind == "number"]
    if any(column.name or len(column.cells) > 1 for column in numeric):
        headed = {c: match for c in numeric if (match := _TIME_OF_DAY.fullmatch(c.name))}
        times = [clock_s(match[1]) if match[1] else float(match[2]) for match in headed.values()]
        steps = np.diff(times) % DAY_S  # the last heading may be 0:00, for the end of the day
        if len(times) < 2 or np.ptp(steps) > 0.1 * steps[0] or min(times[0], times[-1]) > 3600:
            return []
        numeric = list(headed)[:: 1 if times[0] < times[1] else -1]
    return numeric if len(numeric) in USUAL_STEPS_PER_DAY else []
