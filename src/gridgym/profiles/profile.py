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
        values: One value per step, oldest first; (steps, columns) if there are `names`.
        step_minutes: How long each value holds.
        name: The column's heading, with its unit if the file gives one.
        first_day: The date of the first value, if the series has dates.
        start_minutes: When the first step begins, after that day's midnight on standard time.
        skips_leap_days: Whether the series passes from 28 February to 1 March in leap years.
        names: The headings, if several columns were asked for.
        is_utc: Whether the times are in UTC, with nothing to tell the site's own clock.
    """

    values: Floats
    step_minutes: float
    name: str = ""
    first_day: datetime.date | None = None
    start_minutes: float = 0.0
    skips_leap_days: bool = False
    names: tuple[str, ...] = ()
    is_utc: bool = False

    def __post_init__(self) -> None:
        require_fine_step(validation.number("step_minutes", self.step_minutes, above=0))
        validation.number("start_minutes", self.start_minutes)
        values = np.asarray(self.values, dtype=np.float64)
        columns = (len(self.names),) if self.names else ()
        if values.ndim == 0 or values.size == 0 or values.shape[1:] != columns:
            raise ValueError(f"A profile is flat or has a column per name, unlike {values.shape}.")
        require_finite(values, "The profile")
        object.__setattr__(self, "values", values)


def require_fine_step(step_minutes: float) -> None:
    """Refuse a step that cannot tell night, morning, afternoon and evening apart."""
    if (hours := step_minutes / 60) > 6:
        raise ValueError(f"A step of {hours:g} hours is too coarse to show a day. The limit is 6.")


def require_finite(values: Floats, subject: str) -> None:
    """Refuse NaN and infinity, naming the first."""
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(f"{subject} holds {values[tuple(index)]} at index {index}.")
