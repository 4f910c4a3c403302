"""What the clock alone decides: the loads and the sun."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import inline
from gridgym.feeder.powerflow.problem import Problem
from gridgym.profiles import Days

EPISODE = np.dtype(
    [("solar_scale", float), ("load_scale", float), ("solar_day", np.intp), ("load_day", np.intp)]
)


class Schedule(NamedTuple):
    """The days, and which of them each row is in."""

    solar: Floats  # (days, steps)
    load: Floats  # (days, steps, shapes)
    first_load: int  # among the power flow's inputs
    episodes: NDArray[np.void]  # (rows,)

    @classmethod
    def build(cls, problem: Problem, days: Days, rows: int) -> Self:
        return cls(days.solar, days.load, problem.inputs["load"].start, np.zeros(rows, EPISODE))


@inline
def apply(schedule: Schedule, row: int, step: int, inputs: Floats, lane: int) -> None:
    """Set a row's load multipliers."""
    episode = schedule.episodes[row]
    multipliers = schedule.load[episode.load_day, step]
    for shape in range(len(multipliers)):
        inputs[schedule.first_load + shape, lane] = episode.load_scale * multipliers[shape]


@inline
def sun(schedule: Schedule, row: int, step: int) -> float:
    """Return the sun in a row, as a share of the full sun."""
    episode = schedule.episodes[row]
    return float(
        episode.solar_scale * schedule.solar[episode.solar_day, step % schedule.solar.shape[1]]
    )
