"""Solar inverters: those that the agent holds, then the file's others."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import inline
from gridgym.feeder.devices.schedule import Schedule, sun
from gridgym.feeder.powerflow.problem import Problem

_UNIT = np.dtype([("kw", float), ("kva", float), ("kvar_per_kw", float), ("inputs", np.uint32, 2)])
_OFFER = np.dtype([("kw", float), ("kvar", float), ("room_kvar", float)])


class Inverters(NamedTuple):
    """Each inverter, and what it offers in each row's coming interval."""

    units: NDArray[np.void]
    held: int  # so many, from the first, are the agent's
    first_action: int
    offers: NDArray[np.void]  # (rows, units)

    @classmethod
    def build(cls, problem: Problem, first_action: int, rows: int) -> Self:
        feeder = problem.feeder
        fields = [
            (
                plant.kw,
                plant.kva,
                0.0 if index < len(feeder.inverters) else plant.kvar_per_kw,
                inputs,
            )
            for index, (plant, inputs) in enumerate(
                zip(feeder.plants, problem.plant_inputs, strict=True)
            )
        ]
        units = np.array(fields, _UNIT)
        return cls(units, len(feeder.inverters), first_action, np.zeros((rows, len(units)), _OFFER))


@inline
def advance(inverters: Inverters, schedule: Schedule, row: int, step: int) -> None:
    """Work out a row's offers for the interval `step`."""
    for index, unit in enumerate(inverters.units):
        offer = inverters.offers[row, index]
        offer.kw = min(min(1.0, sun(schedule, row, step)) * unit.kw, unit.kva)
        offer.kvar = offer.kw * unit.kvar_per_kw
        offer.room_kvar = np.sqrt(max(0.0, unit.kva**2 - offer.kw**2))


@inline
def apply(inverters: Inverters, row: int, actions: Floats, inputs: Floats, lane: int) -> None:
    """Set a row's real and reactive power."""
    for index, unit in enumerate(inverters.units):
        offer = inverters.offers[row, index]
        kvar = offer.kvar
        if index < inverters.held:
            kvar += actions[inverters.first_action + index] * unit.kva
            kvar = min(offer.room_kvar, max(-offer.room_kvar, kvar))
        inputs[unit.inputs[0], lane], inputs[unit.inputs[1], lane] = offer.kw, kvar
