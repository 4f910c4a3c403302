"""The native engine's regulators and capacitor controls, taking turns as OpenDSS's do.

After each solution every control books a move for the present time plus its delay, or cancels its
booking. Only the earliest bookings are carried out, and then the row is solved again. The clock
stands still meanwhile, so a delay is a priority and not a time.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import inline, kernel
from gridgym.core.lanes import LANES, block_count
from gridgym.core.records import record_type
from gridgym.feeder.equipment import BankRule, TapRule
from gridgym.feeder.positions import HUNTING_VISITS, RESOLUTION
from gridgym.feeder.powerflow import capacitors, regulators
from gridgym.feeder.powerflow.engine import Flow
from gridgym.feeder.powerflow.meters import Meters, View
from gridgym.feeder.powerflow.problem import HOUR, Problem

_WIRING = [
    ("position", np.intp),
    *((name, np.intp, 2) for name in ("meters", "second_meters", "power_meters")),
]
_REGULATOR = np.dtype(
    [
        *_WIRING,
        ("rule", record_type(TapRule)),
        ("lowest", float),
        ("highest", float),
        ("step", float),
    ],
    align=True,
)
_BANK = np.dtype(
    [
        *_WIRING,
        ("rule", record_type(BankRule)),
        ("steps", np.intp),
        ("kvar", float),
        ("factor", np.intp),  # or −1
        ("input", np.intp),  # that it follows
    ],
    align=True,
)
_STATE = np.dtype(
    [
        ("wish", float),  # steps, up or down
        ("due_s", float),
        ("reversal_due_s", float),
        ("opened_s", float),
        ("is_reversed", bool),
    ],
    align=True,
)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Controls(NamedTuple):
    """The controls, and what they remember in each row."""

    regulators: NDArray[np.void]
    banks: NDArray[np.void]
    meters: Meters
    first_states: NDArray[np.void]
    states: NDArray[np.void]  # (rows, controls), the regulators' first
    visited: NDArray[np.uint64]  # (workers, LANES, rounds + 1) a hash of each set of positions
    visits: Indices  # (workers, LANES) how many of those this interval has had

    @classmethod
    def build(cls, problem: Problem, slots: Indices, rows: int, workers: int) -> Self:
        grid, padded = problem.feeder.grid, block_count(rows) * LANES
        meters, taps, banks, reversals = [], [], [], []  # type: ignore[var-annotated]
        for control in problem.controls:
            wiring: list[Any] = [control.position]
            for own in (control.meters, control.second_meters, control.power_meters):
                wiring.append((len(meters), len(meters) + len(own)))
                meters += own
            if isinstance(control.rule, TapRule):
                taps.append((*wiring, control.rule, *grid.regulators[control.position][1:]))
                reversals.append(control.rule.starts_reversed)
            else:
                name, steps, kvar, _ = grid.banks[control.position - len(grid.regulators)]
                is_rated = name in grid.capacitors
                factor = len(grid.lines) + grid.capacitors.index(name) if is_rated else -1
                followed = problem.input_of(control.series)
                banks.append((*wiring, control.rule, steps, kvar, factor, followed))
        reversals += [False] * len(banks)
        first = np.array([(0, np.inf, np.inf, -np.inf, flag) for flag in reversals], _STATE)
        rounds = problem.feeder.control_rounds
        return cls(
            np.array(taps, _REGULATOR),
            np.array(banks, _BANK),
            Meters.build(problem.feeder, meters, slots),
            first,
            np.tile(first, (padded, 1)),
            np.zeros((workers, LANES, rounds + 1), np.uint64),
            np.zeros((workers, LANES), np.intp),
        )


@inline
def act(
    flow: Flow,
    solver: Any,
    controls: Controls | None,
    block: int,
    worker: int,
    is_first_round: bool,
) -> None:
    """Give a turn to the controls of a block's restless rows, and mark the rows where any acted."""
    if controls is not None:  # so that a feeder with none does not wait for them to compile
        _act(flow, solver, block, worker, is_first_round)


@kernel
def _act(flow: Flow, solver: Any, block: int, worker: int, is_first_round: bool) -> None:
    controls, meters, positions = solver.controls, solver.controls.meters, flow.positions[block]
    for lane in range(LANES):
        row = block * LANES + lane
        solver.acted[row] = False
        if not (flow.pending[row] and flow.restless[row] and flow.converged[row]):
            continue
        if is_first_round:
            controls.visits[worker, lane] = 0
            _has_hunted(controls, positions, worker, lane)
        view = View(
            meters.table,
            meters.terms,
            meters.power_scale,
            flow.v_pu[block],
            solver.factors[block],
            solver.multipliers[block],
            lane,
        )
        if _take_turn(controls, controls.states[row], view, positions, flow.inputs[block]):
            solver.acted[row] = True
            flow.hunting[row] = _has_hunted(controls, positions, worker, lane)
        if flow.hunting[row]:
            for state in controls.states[row]:
                state.wish, state.due_s, state.opened_s = 0.0, np.inf, -np.inf
        flow.restless[row] = solver.acted[row] and not flow.hunting[row]


@inline
def _take_turn(
    controls: Controls, states: NDArray[np.void], view: View, positions: Floats, inputs: Floats
) -> bool:
    lane, first_bank = view.lane, len(controls.regulators)
    now_s = np.rint(3600 * inputs[HOUR, lane])
    for index, control in enumerate(controls.regulators):
        regulators.sample(control, states[index], view, positions[control.position, lane], now_s)
    for index, control in enumerate(controls.banks):
        steps_on, followed = positions[control.position, lane], inputs[control.input, lane]
        capacitors.sample(control, states[first_bank + index], view, steps_on, now_s, followed)

    earliest_s = np.inf
    for state in states:
        earliest_s = min(earliest_s, state.due_s, state.reversal_due_s)
    if earliest_s == np.inf:
        return False
    for index, state in enumerate(states):
        if state.reversal_due_s == earliest_s:
            state.is_reversed, state.reversal_due_s = not state.is_reversed, np.inf
        if state.due_s != earliest_s:
            continue
        if index < first_bank:
            control = controls.regulators[index]
            at = control.position
            positions[at, lane] = regulators.moved(control, state, positions[at, lane])
        else:
            bank = controls.banks[index - first_bank]
            at = bank.position
            positions[at, lane] = capacitors.moved(bank, state, positions[at, lane], now_s)
        state.wish, state.due_s = 0.0, np.inf
    return True


@inline
def _has_hunted(controls: Controls, positions: Floats, worker: int, lane: int) -> bool:
    """Note a lane's positions, if they have moved. Return whether that is once too often."""
    place = np.uint64(0)
    for index in range(len(positions)):
        place = (place + np.uint64(np.rint(positions[index, lane] / RESOLUTION))) * _HASH_MULTIPLIER
    visited, count = controls.visited[worker, lane], controls.visits[worker, lane]
    if count and visited[count - 1] == place:
        return False
    visited[count], controls.visits[worker, lane] = place, count + 1
    visits = 0
    for earlier in visited[: count + 1]:
        visits += earlier == place
    return visits == HUNTING_VISITS
