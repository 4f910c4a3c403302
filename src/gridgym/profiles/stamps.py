"""The time of each row, from whichever columns tell it."""

from dataclasses import dataclass

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.profiles.dates import DAY_S, EPOCH, HOUR_S, read_written
from gridgym.profiles.numerals import read_numbers
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import COMMON_YEAR, LEAP_YEAR
from gridgym.profiles.resampling import USUAL_STEPS_PER_DAY
from gridgym.profiles.table import Column, Rows, Table

_SPREADSHEET_EPOCH_DAYS = 25_569  # 1 January 1970, as a spreadsheet counts days
_CLOCK_PARTS_S = {"hour": HOUR_S, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Stamps:
    """Each row's wall-clock time, in seconds since 1970 if dated, and its offset from UTC."""

    wall_s: Floats
    offset_s: Floats
    is_dated: bool

    def across_the_day(self, steps: int) -> "Stamps":
        """Return the stamps of the `steps` values that each row holds."""
        wall_s = self.wall_s[:, None] + np.arange(steps) * DAY_S / steps
        return Stamps(wall_s.ravel(), self.offset_s.repeat(steps), self.is_dated)


@dataclass(frozen=True)
class StampReader:
    """Puts the time columns of a table together. `roles` is what `time_columns` found."""

    table: Table
    rows: Rows
    roles: dict[str, Column]
    options: ReadOptions

    def read(self) -> Stamps | None:
        """Return the rows' times, or None if no column tells them."""
        days, clock_s, offset_s = self._date_column()
        if not clock_s.any():
            clock_s = self._clock_columns(is_dated=days is not None)
        if days is not None:
            if not clock_s.any():
                clock_s = _spread_over_the_day(days)
            return Stamps(_in_one_year(days) * DAY_S + clock_s, offset_s, is_dated=True)
        if not clock_s.any():
            return None
        steps_s = np.diff(clock_s, prepend=clock_s[0])
        # With no dates, the clock's turning over is what shows a new day.
        turns = np.cumsum(np.where(np.abs(steps_s) > DAY_S / 2, -np.sign(steps_s), 0))
        if clock_s.max() <= DAY_S:
            clock_s = clock_s + turns * DAY_S
        return Stamps(clock_s, offset_s, is_dated=False)

    def _date_column(
        self,
    ) -> tuple[Floats | None, Floats, Floats]:
        """Return days since 1970, and the clock and offset that came with them."""
        zeros = np.zeros(len(self.rows.line_numbers))
        if "date" in self.roles:
            return self._written("date")
        if "serial" in self.roles:
            serial = self._numbers("serial")
            if all(self._is_compact_date(cell) for cell in self.roles["serial"].sample):
                return self._written("serial")
            for lowest, highest, unit_s, epoch in (
                (2e4, 8e4, DAY_S, _SPREADSHEET_EPOCH_DAYS),
                (3e8, 5e9, 1, 0),
                (3e11, 5e12, 1e-3, 0),
            ):
                if lowest < serial.min() and serial.max() < highest:
                    days, clock_s = np.divmod(np.round((serial - epoch) * unit_s), DAY_S)
                    return days, clock_s, zeros
        if "day" in self.roles and self.roles.keys() & {"month", "year"}:
            return self._days_from_parts(), zeros, zeros
        return None, zeros, zeros

    def _clock_columns(self, is_dated: bool) -> Floats:
        if "clock" in self.roles:
            return self._written("clock")[1]
        clock_s = np.zeros(len(self.rows.line_numbers))
        for role, unit_s in _CLOCK_PARTS_S.items():
            if role in self.roles:
                count = self._numbers(role)
                if role == "hour" and is_dated and count.max() in range(2300, 2401):
                    count = count // 100 + count % 100 / 60  # 1345 for 13:45
                clock_s += count * unit_s
        return clock_s

    def _days_from_parts(self) -> Floats:
        day = self._numbers("day")
        year = self._numbers("year") if "year" in self.roles else np.full(len(day), LEAP_YEAR)
        month = self._numbers("month") if "month" in self.roles else np.ones(len(day))
        months = ((year - EPOCH.year) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
        return months.astype("datetime64[D]").astype(np.float64) + day - 1

    def _written(self, role: str) -> tuple[Floats | None, Floats, Floats]:
        cells = self.rows.cells[self.roles[role].index]
        return read_written(cells, self.rows.line_numbers, self.options.day_first)

    def _numbers(self, role: str) -> Floats:
        column = self.roles[role]
        numbers = read_numbers(self.table, self.rows, column, self.options.decimal)
        if np.isnan(numbers).any():
            line = self.rows.line_numbers[np.isnan(numbers).argmax()]
            raise ValueError(f"Line {line} has no {column.name!r}.")
        return numbers

    @staticmethod
    def _is_compact_date(cell: str) -> bool:
        return cell.isdecimal() and len(cell) in (8, 12, 14) and cell[:2] in ("19", "20")


def _spread_over_the_day(days: Floats) -> Floats:
    """Return the clock of rows that carry only a date, if each date has a usual number of them."""
    _, first_rows, which, counts = np.unique(
        days, return_index=True, return_inverse=True, return_counts=True
    )
    if (usual := np.median(counts)) not in USUAL_STEPS_PER_DAY:
        return np.zeros(len(days))
    return np.asarray((np.arange(len(days)) - first_rows[which]) * DAY_S / usual)


def _in_one_year(days: Floats) -> Floats:
    """Join up a typical year, whose months come from different years. Other dates stay."""
    dates = days.astype(np.int64).astype("datetime64[D]")
    firsts = dates.astype("datetime64[M]")
    months = np.asarray(firsts, dtype=np.int64)  # since 1970
    day = np.asarray(dates - firsts, dtype=np.int64)  # of the month, from 0
    month_steps = np.diff(months)
    elapsed = months[0] % 12 + np.concatenate([[0], np.cumsum(month_steps % 12)])

    # Where the year jumps, the calendar must run on: into the next month, or within this one.
    runs_on = np.where(
        month_steps % 12 == 1, day[1:] == 0, (month_steps % 12 == 0) & (np.abs(np.diff(day)) <= 1)
    )
    jumps = np.abs(month_steps) > 1
    if not jumps.any() or not runs_on[jumps].all() or np.ptp(elapsed) > 12:
        return days
    has_leap_day = ((months % 12 == 1) & (day == 28)).any()
    january = np.datetime64(f"{LEAP_YEAR if has_leap_day else COMMON_YEAR}-01")
    return np.asarray((january + elapsed).astype("datetime64[D]") + day, dtype=np.float64)
