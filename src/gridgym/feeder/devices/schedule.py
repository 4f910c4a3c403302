"""What the clock alone decides: the loads, the sun, and all else that follows a shape."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import inline
from gridgym.feeder.calendar import Calendar
from gridgym.feeder.powerflow.problem import HOUR, Problem

_EPISODE = np.dtype(
    [
        ("solar_scale", float),
        ("load_scale", float),
        ("day", np.intp),  # of the coming interval, as are those that follow
        ("interval", np.uintp),
        ("hour", float),
        ("clock_day", np.intp),  # which only rises, and tells the timetable's day by its remainder
        *((table, np.uintp) for table in ("solar_day", "load_day", "timetable_day")),
        ("last_day", np.intp),  # of the interval last applied
        ("last_interval", np.uintp),
    ]
)


class Schedule(NamedTuple):
    """Tables of (days, intervals, columns), and where in them each row is."""

    solar: Floats
    load: Floats
    timetable: Floats
    days: NDArray[np.int64]  # (days, 4) each day's row in those three, and the day after it
    horizon: int
    first_load: int  # among the power flow's inputs
    first_timed: int
    step_h: float
    episodes: NDArray[np.void]  # (rows,) the caller sets the scales and the day

    @classmethod
    def build(cls, problem: Problem, calendar: Calendar, rows: int) -> Self:
        return cls(
            np.atleast_3d(calendar.days.solar),
            calendar.days.load,
            calendar.timetable,
            np.column_stack([calendar.days.pairs, calendar.timetable_days, calendar.following]),
            calendar.horizon,
            problem.inputs["load"].start,
            problem.inputs["timetable"].start,
            problem.step_minutes / 60,
            np.zeros(rows, _EPISODE),
        )


@inline
def advance(schedule: Schedule, row: int, step: int) -> None:
    """Move a row on to the interval `step`. After the episode's last, its day begins again."""
    now, cycle = schedule.episodes[row], len(schedule.timetable)
    now.interval += 1
    if step == 0 or now.interval == schedule.load.shape[1]:
        if 0 < step < schedule.horizon:
            now.day = schedule.days[now.day, 3]
        day, earliest = schedule.days[now.day], now.clock_day + 1 if step else 0
        now.solar_day, now.load_day, now.timetable_day, now.interval = day[0], day[1], day[2], 0
        now.clock_day = earliest + (day[2] - earliest) % cycle
    now.hour = 24 * now.clock_day + (now.interval + 1.0) * schedule.step_h


@inline
def apply(schedule: Schedule, row: int, inputs: Floats, lane: int) -> None:
    """Set a row's hour and multipliers."""
    now = schedule.episodes[row]
    inputs[HOUR, lane], now.last_day, now.last_interval = now.hour, now.day, now.interval
    for shape in range(schedule.load.shape[2]):
        multiplier = schedule.load[now.load_day, now.interval, shape]
        inputs[schedule.first_load + shape, lane] = now.load_scale * multiplier
    for column in range(schedule.timetable.shape[2]):
        inputs[schedule.first_timed + column, lane] = timed(schedule, row, column)


@inline
def timed(schedule: Schedule, row: int, column: int) -> float:
    """Return a column of the timetable in a row's coming interval."""
    now = schedule.episodes[row]
    return float(schedule.timetable[now.timetable_day, now.interval, column])


@inline
def sun(schedule: Schedule, row: int, shape: int) -> float:
    """Return a solar shape in a row's coming interval, as a share of the full sun."""
    now = schedule.episodes[row]
    return float(now.solar_scale * schedule.solar[now.solar_day, now.interval, shape])
