"""A time series as it was read, and the same cut into days."""

import datetime
from dataclasses import dataclass

import numpy as np

from gridgym.core import validation
from gridgym.core.arrays import Floats

# Stand-ins for series that have a calendar but no year of their own.
COMMON_YEAR = 2001
LEAP_YEAR = 2000


@dataclass(frozen=True, eq=False)
class Profile:
    """An evenly spaced series in its own unit, neither rescaled nor resampled.

    Attributes:
        values: One value per step, oldest first.
        step_minutes: How long each value holds.
        name: The column's heading, with its unit if the file gives one.
        first_day: The date of the first value, if the series has dates.
        start_minutes: When the first step begins, after that day's midnight on standard time.
        skips_leap_days: Whether the series passes from 28 February to 1 March in leap years.
    """

    values: Floats
    step_minutes: float
    name: str = ""
    first_day: datetime.date | None = None
    start_minutes: float = 0.0
    skips_leap_days: bool = False

    def __post_init__(self) -> None:
        validation.number("step_minutes", self.step_minutes, above=0)
        validation.number("start_minutes", self.start_minutes)
        values = np.asarray(self.values, dtype=np.float64)
        if values.ndim != 1 or len(values) == 0:
            raise ValueError(f"A profile is a flat list of values, not of shape {values.shape}.")
        require_finite(values, "The profile")
        object.__setattr__(self, "values", values)


@dataclass(frozen=True, eq=False)
class DailySeries:
    """Whole days at 15 minutes: (days, 96) or (days, 96, shapes), with their dates if known."""

    values: Floats
    dates: list[datetime.date] | None = None


def require_finite(values: Floats, subject: str) -> None:
    """Refuse NaN and infinity, naming the first."""
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(f"{subject} holds {values[tuple(index)]} at index {index}.")
