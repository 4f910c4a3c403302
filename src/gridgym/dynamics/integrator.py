"""The kernels that move a batch of systems through time, by the classical Runge-Kutta method.

The network is solved exactly at every stage. Each row takes its own substeps, which land on its
own switchings, so no row depends on its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats, Mask
from gridgym.core.compiled import kernel
from gridgym.core.lane_math import maximum, store_where
from gridgym.core.lanes import LANES, any_lane, load, rint, splat, store, where
from gridgym.dynamics.diagram.diagram import SUBSTEP, TIME
from gridgym.dynamics.diagram.interpreter import (
    OPEN,
    RATES,
    REPORT,
    SOURCES,
    START,
    TALLY,
    Program,
    run,
)
from gridgym.dynamics.network import Network, Places, factorise, solve

TIME_TOLERANCE_S = 1e-9

SWITCHING = np.dtype(
    [
        ("from_s", "f8"),
        ("until_s", "f8"),
        ("entries", "i8", 4),
        ("admittance_pu", "c16", 4),
        ("register", "i8"),
        ("is_on", "?"),
    ],
    align=True,
)
"""For a while, it adds admittances to entries of the matrix and turns a register from 1 to 0."""

_WEIGHTS, _REACHES = np.array([1 / 6, 1 / 3, 1 / 3]), np.array([0.5, 0.5, 1.0])


class Equations(NamedTuple):
    """What every row shares."""

    program: Program
    network: Network
    states: Places  # (states, 2) the registers of a state and of its rate
    held: Places  # (limited states, 2) those of a state and of its limited value


class Rows(NamedTuple):
    """What each row has of its own, and each thread's scratch."""

    registers: Floats  # (blocks, registers, LANES)
    loads: Floats  # (blocks, buses, 2, LANES) admittances
    factors: Floats  # (blocks, entries, 2, LANES)
    switchings: NDArray[Any]  # (blocks, LANES, switchings)
    substep_s: Floats  # (blocks, LANES) the longest
    until_s: Floats  # (blocks, LANES) where `advance` takes each row
    scratch: Floats  # (threads, 2 × registers, LANES)
    work: Floats  # (threads, buses, 2, LANES)


@kernel
def move(
    equations: Equations, rows: Rows, block: int, worker: int, starting: Mask, is_start: bool
) -> None:
    """Take the rows of a block on to their `until_s`, or else put those `starting` at rest.

    A row that is not to move is left as it is, to the bit. One that starts must already hold its
    loads, its switchings and its settings. Both jobs are one kernel, so as to compile only once.
    """
    program, registers, scratch = equations.program, rows.registers[block], rows.scratch[worker]
    factors, work, switchings = rows.factors[block], rows.work[worker], rows.switchings[block]
    if is_start:
        for item in range(len(registers)):
            store(scratch, item, load(registers, item))
        _assemble(equations.network, rows.loads[block], switchings, factors)
        solve(equations.network, factors, work, registers)
        run(program, START, registers)
        evaluate(equations, factors, work, registers)
        run(program, OPEN, registers)
        run(program, TALLY, registers)
        run(program, REPORT, registers)
        for item in range(len(registers)):
            store_where(~load(starting, block), registers, item, load(scratch, item))
        return

    run(program, OPEN, registers)
    until_s, longest_s = load(rows.until_s, block), load(rows.substep_s, block)
    while any_lane(load(registers, TIME) < until_s):
        if _switch(switchings, rows.until_s[block], registers):
            _assemble(equations.network, rows.loads[block], switchings, factors)
            evaluate(equations, factors, work, registers)
        now_s, end_s = load(registers, TIME), load(registers, SUBSTEP)
        count = maximum(rint((end_s - now_s) / longest_s + 0.499), splat(1.0))
        store(registers, SUBSTEP, (end_s - now_s) / count)
        store(registers, TIME, where(count > 1.0, now_s + load(registers, SUBSTEP), end_s))
        _substep(equations, factors, work, registers, scratch)
        run(program, TALLY, registers)
    run(program, REPORT, registers)


@kernel
def evaluate(equations: Equations, factors: Floats, work: Floats, registers: Floats) -> None:
    """Work out one block's voltages and rates from its states."""
    run(equations.program, SOURCES, registers)
    solve(equations.network, factors, work, registers)
    run(equations.program, RATES, registers)


@kernel
def _substep(
    equations: Equations, factors: Floats, work: Floats, registers: Floats, scratch: Floats
) -> None:
    """The rates are up to date before, and after."""
    states, held, step_s = equations.states, equations.held, load(registers, SUBSTEP)
    for stage in range(4):
        for i in range(len(states)):
            state, rate = states[i, 0], load(registers, states[i, 1])
            if stage == 0:
                store(scratch, 2 * i, load(registers, state))
                store(scratch, 2 * i + 1, load(registers, state))
            if stage == 3:
                store(registers, state, load(scratch, 2 * i + 1) + step_s * (1 / 6) * rate)
            else:
                store(
                    scratch, 2 * i + 1, load(scratch, 2 * i + 1) + step_s * _WEIGHTS[stage] * rate
                )
                store(registers, state, load(scratch, 2 * i) + step_s * _REACHES[stage] * rate)
        evaluate(equations, factors, work, registers)
    for i in range(len(held)):
        store(registers, held[i, 0], load(registers, held[i, 1]))


@kernel
def _switch(switchings: NDArray[Any], until_s: Floats, registers: Floats) -> bool:
    """Make the switchings that are due. Leave in `SUBSTEP` when each row must next stop."""
    has_changed = False
    for lane in range(LANES):
        now_s, stop_s = registers[TIME, lane] + TIME_TOLERANCE_S, until_s[lane]
        for k in range(switchings.shape[1] if registers[TIME, lane] < stop_s else 0):
            switching = switchings[lane, k]
            is_on = switching["from_s"] <= now_s < switching["until_s"]
            if is_on != switching["is_on"]:
                switching["is_on"], has_changed = is_on, True
                registers[switching["register"], lane] = 0.0 if is_on else 1.0
            due_s = switching["until_s"] if is_on else switching["from_s"]
            if now_s < due_s < stop_s - TIME_TOLERANCE_S:
                stop_s = due_s
        registers[SUBSTEP, lane] = stop_s
    return has_changed


@kernel
def _assemble(network: Network, loads: Floats, switchings: NDArray[Any], factors: Floats) -> None:
    """Factorise each row's matrix as its switchings now leave it."""
    for entry in range(len(network.matrix)):
        store(factors, entry, splat(network.matrix[entry]))
    for node in range(len(network.bus_at)):
        store(factors, node, load(factors, node) + load(loads, network.bus_at[node]))
    for lane in range(LANES):
        for k in range(switchings.shape[1]):
            switching = switchings[lane, k]
            for corner in range(4 if switching["is_on"] else 0):
                entry, change_pu = switching["entries"][corner], switching["admittance_pu"][corner]
                factors[entry, 0, lane] += change_pu.real
                factors[entry, 1, lane] += change_pu.imag
    factorise(network, factors)
