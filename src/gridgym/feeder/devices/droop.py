"""Inverters that follow the Volt-VAR curve of IEEE 1547-2018, Category B.

A real inverter responds in seconds, so within an interval the vars and the voltages settle
together. That fixed point is found by relaxation, with Aitken's choice of step.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core import lanes
from gridgym.core.arrays import Floats
from gridgym.core.compiled import inline, kernel
from gridgym.core.lane_math import clip, magnitude, mark_where, maximum, store_where
from gridgym.core.lanes import LANES, Lanes, any_lane, load, splat, store
from gridgym.feeder.devices.inverters import Inverters
from gridgym.feeder.powerflow.engine import Engine, Flow

_FULL_BOOST_PU, _DEAD_BAND_PU, _FULL_BUCK_PU = 0.92, (0.98, 1.02), 1.08
_FULL_SHARE = 0.44  # of the kVA rating

_TOLERANCE = 2e-5  # of the kVA rating, which moves a voltage by about 1e-6 pu
# A load whose power jumps at its voltage limit can leave no exact fixed point.
_PATIENT_ROUNDS, _LATE_TOLERANCE = 25, 1e-2
_MAX_ROUNDS = 50


class Droop(NamedTuple):
    """The inverters' local control. Arrays of lanes are (blocks, inverters, LANES)."""

    on: bool
    slots: NDArray[np.uint32]  # of each inverter's own phases
    starts: NDArray[np.uint32]
    offset: Floats  # kvar: the agent's action
    limit: Floats  # kvar
    answer: Floats  # kvar: the curve's
    residual: Floats  # of the last round, as a share of the rating
    relaxation: Floats  # (rows,)

    @classmethod
    def build(cls, engine: Engine, on: bool) -> Self:
        feeder = engine.problem.feeder
        phases = [inverter.phases(feeder.nodes) for inverter in feeder.inverters]
        blocks = lanes.block_count(engine.rows) if on else 0
        return cls(
            on,
            engine.slots[np.concatenate(phases)].astype(np.uint32),
            np.cumsum([0, *map(len, phases)], dtype=np.uint32),
            *(lanes.zeros(blocks, len(phases)) for _ in range(4)),
            np.zeros(blocks * LANES),
        )


@inline
def apply(droop: Droop, inverters: Inverters, row: int, actions: Floats, inputs: Floats) -> None:
    """Make a row's action an offset to the curve's last answer, which is close to its next."""
    block, lane = row // LANES, row % LANES
    for index in range(inverters.held):
        unit, limit = inverters.units[index], inverters.offers[row, index].room_kvar
        offset = actions[inverters.first_action + index] * unit.kva
        droop.offset[block, index, lane], droop.limit[block, index, lane] = offset, limit
        inputs[unit.inputs[1], lane] = min(
            limit, max(-limit, offset + droop.answer[block, index, lane])
        )


@inline
def curve(v_pu: Lanes) -> Lanes:
    """Return the vars to inject at a voltage, as a share of the kVA rating."""
    boost = (_DEAD_BAND_PU[0] - v_pu) * (1 / (_DEAD_BAND_PU[0] - _FULL_BOOST_PU))
    buck = (v_pu - _DEAD_BAND_PU[1]) * (1 / (_FULL_BUCK_PU - _DEAD_BAND_PU[1]))
    return _FULL_SHARE * (clip(boost, 0.0, 1.0) - clip(buck, 0.0, 1.0))


@kernel
def settle(droop: Droop, inverters: Inverters, flow: Flow, block: int, rounds: int) -> bool:
    """Move a block's vars toward the curve, and leave pending the rows that moved.

    Return whether none did. A row that will not settle counts as not converged.
    """
    v_pu, inputs, residuals = flow.v_pu[block], flow.inputs[block], droop.residual[block]
    worst = slope = curvature = splat(0.0)
    for index in range(inverters.held):
        kva, kvar_input = inverters.units[index].kva, inverters.units[index].inputs[1]
        first, end = droop.starts[index], droop.starts[index + 1]
        total_pu = splat(0.0)
        for phase in range(first, end):
            total_pu += magnitude(load(v_pu, droop.slots[phase]))
        limit = load(droop.limit[block], index)
        answer = kva * curve(total_pu * (1 / (end - first)))
        store_where(load(flow.pending, block), droop.answer[block], index, answer)
        wanted = load(droop.offset[block], index) + answer
        residual = (clip(wanted, -limit, limit) - load(inputs, kvar_input)) * (1 / kva)
        last = load(residuals, index)
        slope += last * (last - residual)
        curvature += (last - residual) * (last - residual)
        worst = maximum(abs(residual), worst)
        store(residuals, index, residual)

    tolerance = _TOLERANCE if rounds < _PATIENT_ROUNDS else _LATE_TOLERANCE
    moving = load(flow.pending, block) & load(flow.converged, block) & (worst > tolerance)
    if rounds == _MAX_ROUNDS:
        mark_where(moving, flow.converged, block, ~moving)
        return True
    aitken = load(droop.relaxation, block) * slope / (curvature + 1e-30)
    relaxation = clip(aitken, 0.02, 1.0) if rounds else splat(0.7)
    store(droop.relaxation, block, relaxation)
    for index in range(inverters.held):
        kva, kvar_input = inverters.units[index].kva, inverters.units[index].inputs[1]
        kvar = load(inputs, kvar_input) + relaxation * kva * load(residuals, index)
        store_where(moving, inputs, kvar_input, kvar)
    store(flow.pending, block, moving)
    return not any_lane(moving)
