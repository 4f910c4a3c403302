"""The time series of a feeder's own file, and the tables that an env reads them from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.profiles.resampling import MINUTES_PER_DAY, resample

_SLIVER_DAYS = 1e-4  # a step written to a few digits must not cost a whole day


@dataclass(frozen=True, eq=False)
class Series:
    """Values that repeat for ever, as OpenDSS's shapes do.

    Each holds for `step_minutes`. Or else each has its own hour, and they are joined by lines, or
    by stairs if the series `is_stepped`.
    """

    values: Floats
    step_minutes: float = MINUTES_PER_DAY
    hours: Floats | None = None
    is_stepped: bool = False

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return "CONSTANT" if self is CONSTANT else super().__reduce_ex__(protocol)

    @property
    def _cycle_days(self) -> float:
        if self.hours is not None:
            return float(self.hours[-1]) / 24
        return len(self.values) * self.step_minutes / MINUTES_PER_DAY

    @property
    def days(self) -> int:
        """How many whole days it has, and at least one."""
        return max(1, int(self._cycle_days + _SLIVER_DAYS))

    def sampled(self, days: int, step_minutes: float) -> Floats:
        """Return a value for each interval of so many days."""
        steps_per_day = round(MINUTES_PER_DAY / step_minutes)
        if self.hours is not None:
            return self._at(np.arange(1, days * steps_per_day + 1) * step_minutes / 60)
        if np.ptp(self.values) == 0:
            return np.full(days * steps_per_day, self.values[0])
        cycles = self.days / self._cycle_days
        needed_days = self.days if abs(cycles - round(cycles)) < _SLIVER_DAYS else days
        repeated = np.resize(
            self.values, int(needed_days * MINUTES_PER_DAY / self.step_minutes) + 1
        )
        means = resample(repeated, self.step_minutes, step_minutes)
        return np.resize(means[: needed_days * steps_per_day], days * steps_per_day)

    def _at(self, hours: Floats) -> Floats:
        assert self.hours is not None
        hours = hours - (np.ceil(hours / self.hours[-1]) - 1) * self.hours[-1]
        known_hours, values = np.append(0.0, self.hours), np.append(0.0, self.values)
        if self.is_stepped:
            return np.asarray(values[np.searchsorted(known_hours, hours + 1e-9) - 1])
        return np.asarray(np.interp(hours, known_hours, values))


CONSTANT = Series(np.ones(1))
"""What an element with no shape follows. It stays this one object in another process."""


class Columns:
    """Distinct series, side by side."""

    def __init__(self, series: Iterable[Series]) -> None:
        self._column = {one: column for column, one in enumerate(dict.fromkeys(series))}
        self.days = max((one.days for one in self._column), default=1)

    def __len__(self) -> int:
        return len(self._column)

    def of(self, series: Sequence[Series]) -> Indices:
        """Return the column of each series."""
        return np.array([self._column[one] for one in series], np.intp)

    def table(self, step_minutes: float, days: int | None = None) -> Floats:
        """Return their values, (days, intervals, columns), by default for the longest's days."""
        days, steps = days or self.days, round(MINUTES_PER_DAY / step_minutes)
        validation.fits_in_memory(f"{len(self)} shapes", 8.0 * days * steps * len(self))
        table = np.empty((days * steps, len(self)))
        for series, column in self._column.items():
            table[:, column] = series.sampled(days, step_minutes)
        return table.reshape(days, steps, len(self))
