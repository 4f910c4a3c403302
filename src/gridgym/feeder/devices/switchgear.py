"""The taps and capacitors that the agent moves, in whole steps."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import inline
from gridgym.core.layout import Layout
from gridgym.core.records import record_type
from gridgym.feeder.powerflow.problem import Problem


class _Settings(NamedTuple):
    position: int
    action: int
    most_steps: int  # in one interval
    lowest: float
    highest: float
    step: float


class Switchgear(NamedTuple):
    """A row for each steered position. Where each stands is kept in the power flow."""

    units: NDArray[np.void]

    @classmethod
    def build(cls, problem: Problem, layout: Layout, tap_steps: int) -> Self:
        grid, units = problem.feeder.grid, []
        columns = (layout.driven.get(group, slice(0, 0)) for group in ("taps", "capacitors"))
        for position, action in zip(sorted(problem.steered), np.r_[tuple(columns)], strict=True):
            if position < len(grid.regulators):
                units.append(_Settings(position, action, tap_steps, *grid.regulators[position][1:]))
            else:
                steps = grid.banks[position - len(grid.regulators)].steps
                units.append(_Settings(position, action, 1, 0.0, steps, 1.0))
        return cls(np.array(units, record_type(_Settings)))


@inline
def apply(switchgear: Switchgear, actions: Floats, positions: Floats, lane: int) -> None:
    for unit in switchgear.units:
        steps = np.rint(actions[unit.action] * unit.most_steps)
        if steps:
            wanted = positions[unit.position, lane] + steps * unit.step
            positions[unit.position, lane] = min(unit.highest, max(unit.lowest, wanted))
