"""What the native engine's controls read off a solution, one lane at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import inline
from gridgym.feeder.equipment import Meter, Pick
from gridgym.feeder.model import Feeder
from gridgym.feeder.powerflow.plan import admittance_of, moving_terms

_METER = np.dtype([("slots", np.uint32, 2), ("terms", np.uint32, 2), ("base_v", float)], align=True)


class Meters(NamedTuple):
    """Every meter, and the terms that sum to the current of each."""

    table: NDArray[np.void]
    terms: NDArray[np.void]  # whose place is a slot
    power_scale: float

    @classmethod
    def build(cls, feeder: Feeder, meters: Sequence[Meter], slots: Indices) -> Self:
        stamps = feeder.grid.stamps
        stamps = stamps[np.isin(stamps["conductor"], [at for _, at in meters if at is not None])]
        stamps = stamps[np.argsort(stamps["conductor"], kind="stable")]
        table = np.zeros(len(meters), _METER)
        for row, (nodes, conductor) in zip(table, meters, strict=True):
            row["slots"], row["base_v"] = slots[list(nodes)], feeder.nodes.base_v[max(nodes)]
            if conductor is not None:
                row["terms"] = np.searchsorted(stamps["conductor"], [conductor, conductor + 1])
        return cls(table, moving_terms(stamps, slots[stamps["column"]]), feeder.power_scale)


class View(NamedTuple):
    """One lane of a block, as the meters see it."""

    table: NDArray[np.void]
    terms: NDArray[np.void]
    power_scale: float
    v_pu: Floats
    factors: Floats
    multipliers: Floats
    lane: int


@inline
def size(z: complex) -> float:
    """The magnitude, without the library's guard against overflow, which is slow."""
    return float(np.sqrt(z.real * z.real + z.imag * z.imag))


@inline
def _at(view: View, slot: int) -> complex:
    return complex(view.v_pu[slot, 0, view.lane], view.v_pu[slot, 1, view.lane])


@inline
def _current_pu(view: View, meter: Any) -> complex:
    total = 0j
    for term in view.terms[meter.terms[0] : meter.terms[1]]:
        total += admittance_of(term, view.factors, view.multipliers, view.lane) * _at(
            view, term.place
        )
    return total


@inline
def volts(view: View, index: int) -> complex:
    meter = view.table[index]
    return complex((_at(view, meter.slots[0]) - _at(view, meter.slots[1])) * meter.base_v)


@inline
def amps(view: View, index: int) -> complex:
    meter = view.table[index]
    return complex(_current_pu(view, meter) * (1e3 / meter.base_v))


@inline
def kva(view: View, span: Any) -> complex:
    """Return the power into some conductors."""
    total = 0j
    for meter in view.table[span[0] : span[1]]:
        total += _at(view, meter.slots[0]) * _current_pu(view, meter).conjugate()
    return total * view.power_scale


@inline
def picked(view: View, span: Any, pick: int, is_current: bool) -> tuple[float, int]:
    """Return the mean, highest or lowest magnitude among some meters, and whose it is."""
    total, best, best_index = 0.0, 0.0, span[0]
    for index in range(span[0], span[1]):
        reading = size(amps(view, index) if is_current else volts(view, index))
        total += reading
        if index == span[0] or (reading > best if pick == Pick.HIGHEST else reading < best):
            best, best_index = reading, index
    return total / (span[1] - span[0]) if pick == Pick.MEAN else best, best_index
