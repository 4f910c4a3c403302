"""A case's states of rest over a range of loadings."""

import contextlib
import math

import numpy as np

from gridgym.core.arrays import Complexes, Floats
from gridgym.core.ranges import Uniform
from gridgym.dynamics.errors import CaseError
from gridgym.dynamics.plant import Plant
from gridgym.dynamics.powerflow import solve_power_flow

LEAST_LOADING, MOST_LOADING = 0.5, 1.5
DEFAULT_LOADINGS = Uniform(0.95, 1.05)

_SPACING = 0.025
_NOMINAL = round((1 - LEAST_LOADING) / _SPACING)


class Loadings:
    """Power flows at even steps of loading, solved and checked as they are first needed.

    An episode's loads and internal voltages are interpolated between two of them. Its machines
    then start from the network's own solution for those, so it is exactly at rest.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant, self._flows = plant, {_NOMINAL: plant.case.flow}
        nominal = plant.rest(plant.case.flow)
        levels = round((MOST_LOADING - LEAST_LOADING) / _SPACING) + 1
        self._rests = np.tile(nominal, (levels + 1, 1))

    def cover(self, low: float, high: float) -> None:
        """Make ready every loading from `low` to `high`, or raise `CaseError`."""
        for level in range(_NOMINAL - 1, math.floor(_position(low)) - 1, -1):
            self._solve(level, level + 1)
        for level in range(_NOMINAL + 1, math.ceil(_position(high)) + 1):
            self._solve(level, level - 1)

    def widest(self, wanted: Uniform) -> Uniform:
        """Return as much of a range about 1 as the case can start from."""
        for end in (wanted.low, wanted.high):
            with contextlib.suppress(CaseError):
                self.cover(end, end)
        low, high = _loading(min(self._flows)), _loading(max(self._flows))
        return Uniform(max(low, wanted.low), min(high, wanted.high))

    def rests(self, loadings: Floats) -> Complexes:
        """Return what `Plant.prepare` takes for each of some loadings that are covered."""
        share, level = np.modf(_position(loadings))
        below, above = self._rests[level.astype(int)], self._rests[level.astype(int) + 1]
        return np.asarray(below + share[:, None] * (above - below))

    def _solve(self, level: int, near: int) -> None:
        if level not in self._flows:
            try:
                flow = solve_power_flow(self._plant.case.grid, _loading(level), self._flows[near])
                self._plant.at_rest(flow)
            except CaseError as error:
                raise CaseError(f"At a loading of {_loading(level):g}: {error}") from None
            self._flows[level], self._rests[level] = flow, self._plant.rest(flow)


def _position(loading: Floats | float) -> Floats:
    return np.asarray((loading - LEAST_LOADING) / _SPACING).round(9)


def _loading(level: int) -> float:
    return round(LEAST_LOADING + level * _SPACING, 9)
