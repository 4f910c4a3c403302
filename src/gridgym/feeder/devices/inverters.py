"""Solar inverters: those that the agent holds, then the file's others."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import inline, kernel
from gridgym.core.layout import Layout
from gridgym.core.records import record_type
from gridgym.feeder.devices.converter import own_output, room, var_limits, var_share
from gridgym.feeder.devices.schedule import Schedule, sun, timed
from gridgym.feeder.equipment import Converter, Plant
from gridgym.feeder.powerflow.problem import Problem


class _Settings(NamedTuple):
    converter: Converter
    kw: float
    panel_kw: float  # in full sun
    most_kw: float
    cut_in_kw: float
    cut_out_kw: float
    starts_on: bool
    has_vars_when_off: bool
    sun: int  # a solar shape
    derating: int  # a column of the timetable
    first_point: int  # of its efficiency curve
    end_point: int
    kw_input: int
    kvar_input: int


_OFFER = np.dtype(
    [
        *((name, float) for name in ("kw", "kvar", "low_kvar", "high_kvar")),
        ("last_kw", float),  # what was on offer in the interval last applied
        ("is_on", bool),
    ],
    align=True,
)


class Inverters(NamedTuple):
    """Each inverter, and its own output and its var limits in each row's coming interval."""

    units: NDArray[np.void]
    curves: Floats  # (points, 2) of efficiency
    held: int  # so many, from the first, are the agent's
    first_vars: int  # among the actions, or −1
    first_curtailment: int
    offers: NDArray[np.void]  # (rows, units)

    @classmethod
    def build(
        cls,
        problem: Problem,
        shapes: Indices,
        layout: Layout,
        rows: int,
        has_droop: bool = False,
    ) -> Self:
        """`shapes` is the solar shape of each plant. A droop replaces an inverter's own vars."""
        feeder, units, points = problem.feeder, [], list[tuple[float, float]]()
        for index, plant in enumerate(feeder.plants):
            if plant.is_autonomous:
                plant = _bare_panels(plant)
            converter, first_point = plant.converter, len(points)
            if has_droop and index < feeder.inverter_count:
                converter = converter._replace(kvar=0.0, kvar_per_kw=0.0)
            points += zip(*plant.efficiency, strict=True) if plant.efficiency else ()
            units.append(
                _Settings(
                    converter,
                    plant.kw,
                    plant.kw * plant.irradiance,
                    plant.most_kw,
                    plant.cut_in_kw,
                    plant.cut_out_kw,
                    plant.starts_on,
                    plant.has_vars_when_off,
                    shapes[index],
                    problem.timetable_columns.of([plant.derating])[0],
                    first_point,
                    len(points),
                    *problem.unit_inputs[index],
                )
            )
        return cls(
            np.array(units, record_type(_Settings)),
            np.array(points, float).reshape(-1, 2),
            feeder.inverter_count,
            layout.first_action("vars"),
            layout.first_action("curtailment"),
            np.zeros((rows, len(units)), _OFFER),
        )


def _bare_panels(plant: Plant) -> Plant:
    """Return a plant without its inverter, for which OpenDSS will stand in."""
    kept = ("name", "bus", "branches", "rated_v", "kw", "irradiance", "derating")
    fields = {name: getattr(plant, name) for name in kept}
    return Plant(**fields, most_kw=np.inf, converter=Converter(np.inf))


@inline
def advance(inverters: Inverters, schedule: Schedule, row: int, starting: bool) -> None:
    """Work out a row's offers for its coming interval."""
    for index, unit in enumerate(inverters.units):
        offer = inverters.offers[row, index]
        kw = unit.panel_kw * sun(schedule, row, unit.sun) * timed(schedule, row, unit.derating)
        was_on = unit.starts_on if starting else offer.is_on
        offer.is_on = kw >= (unit.cut_out_kw if was_on else unit.cut_in_kw)
        if unit.first_point < unit.end_point:
            kw *= _along(
                inverters.curves[unit.first_point : unit.end_point], kw / unit.converter.kva
            )
        kw = min(kw, unit.most_kw) if offer.is_on else 0.0
        offer.kw, offer.kvar = _left_alone(unit, offer, kw)


@inline
def _left_alone(unit: Any, offer: Any, kw: float) -> tuple[float, float]:
    """Return an inverter's own output from `kw`, and set the var limits that it has there."""
    share = var_share(unit.converter, kw) if offer.is_on or unit.has_vars_when_off else 0.0
    offer.low_kvar, offer.high_kvar = var_limits(unit.converter, share)
    return own_output(unit.converter, kw, share)


@inline
def _along(points: Floats, x: float) -> float:
    """Follow a curve's lines, and its first and last beyond its ends."""
    end = 1
    while end < len(points) - 1 and points[end, 0] < x:
        end += 1
    slope = (points[end, 1] - points[end - 1, 1]) / (points[end, 0] - points[end - 1, 0])
    return float(points[end, 1] + slope * (x - points[end, 0]))


@inline
def apply(inverters: Inverters, row: int, actions: Floats, inputs: Floats, lane: int) -> None:
    """Set a row's real and reactive power. An action adds to the inverter's own vars."""
    for index, unit in enumerate(inverters.units):
        offer = inverters.offers[row, index]
        kw, kvar, offer.last_kw = offer.kw, offer.kvar, offer.kw
        if index < inverters.held:
            first = inverters.first_curtailment
            if first >= 0 and actions[first + index] > 0:
                kw, kvar = _left_alone(unit, offer, (1 - actions[first + index]) * kw)
            low, high = _within_rating(unit, kw, offer.low_kvar, offer.high_kvar)
            kvar = min(high, max(low, kvar + asked_kvar(inverters, index, actions)))
        inputs[unit.kw_input, lane], inputs[unit.kvar_input, lane] = kw, kvar


@inline
def asked_kvar(inverters: Inverters, index: int, actions: Floats) -> float:
    """Return the vars that the agent asks of an inverter."""
    if inverters.first_vars < 0:
        return 0.0
    return float(actions[inverters.first_vars + index] * inverters.units[index].converter.kva)


@inline
def _within_rating(unit: Any, kw: float, low: float, high: float) -> tuple[float, float]:
    room_kvar = room(unit.converter.kva, kw)
    return max(low, -room_kvar), min(high, room_kvar)


@kernel
def var_ranges(units: NDArray[np.void], kw: Floats, kvar: Floats) -> None:
    """Write the own, least and most kvar of inverters that give `kw`, into (3, rows, inverters)."""
    for row in range(len(kw)):
        for index in range(kw.shape[1]):
            unit, own_kw = units[index], kw[row, index]
            is_on = own_kw > 0 or unit.cut_out_kw == 0 or unit.has_vars_when_off
            share = var_share(unit.converter, own_kw) if is_on else 0.0
            low, high = var_limits(unit.converter, share)
            low, high = _within_rating(unit, own_kw, low, high)
            kvar[0, row, index] = min(high, max(low, own_output(unit.converter, own_kw, share)[1]))
            kvar[1, row, index], kvar[2, row, index] = low, high
