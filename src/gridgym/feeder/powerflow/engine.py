"""The interface that both power-flow engines have."""

import abc
import copy
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gridgym.core import lanes
from gridgym.core.arrays import Complexes, Floats, Indices, Mask
from gridgym.core.compiled import kernel
from gridgym.core.lanes import LANES
from gridgym.core.reference import by_reference
from gridgym.feeder.powerflow.problem import Problem


class Flow(NamedTuple):
    """A batch's inputs and solutions, laid out in lanes. Rows are padded to whole blocks."""

    pending: Mask  # (rows,) those to solve; the others are left as they are
    factors: Floats  # (blocks, factors, LANES) of lines and capacitors, as of the last reset
    inputs: Floats  # (blocks, inputs, LANES)
    positions: Floats  # (blocks, positions, LANES) which controls change, and callers may
    v_pu: Floats  # (blocks, slots, 2, LANES)
    loss_kw: Floats  # (rows,) all that the network dissipates
    load_kw: Floats  # (rows,)
    head_kva: Floats  # (blocks, 2, LANES) that the sources give
    converged: Mask  # (rows,) where false, the other results mean nothing
    restless: Mask  # (rows,) the controls would go on, given another round
    hunting: Mask  # (rows,) the controls were stopped
    rounds: int  # the most that the controls get in an interval


class Solved(NamedTuple):
    """Solutions, a row per scenario. Those that did not converge are NaN."""

    v_pu: Complexes  # (rows, nodes asked for)
    loss_kw: Floats
    load_kw: Floats
    converged: Mask


class Engine(abc.ABC):
    """Solves a `Problem` in each of `rows` scenarios, each from its own last solution.

    Python code calls `reset` and `solve`. A kernel works on `flow` and calls `solver.solve_block`.
    """

    name: ClassVar[str]

    def __init__(self, problem: Problem, rows: int, slots: Indices) -> None:
        self.problem = problem
        self.rows = rows
        self.slots = slots  # where each node lies in `flow.v_pu`
        self._block, self._lane = np.divmod(np.arange(rows), LANES)
        blocks = lanes.block_count(rows)
        self.flow = Flow(
            pending=np.zeros(blocks * LANES, bool),
            factors=lanes.zeros(blocks, problem.feeder.grid.factor_count),
            inputs=lanes.zeros(blocks, problem.input_count),
            positions=lanes.zeros(blocks, len(problem.feeder.grid.first_positions)),
            v_pu=lanes.zeros(blocks, int(slots.max()) + 1, 2),
            loss_kw=np.zeros(blocks * LANES),
            load_kw=np.zeros(blocks * LANES),
            head_kva=lanes.zeros(blocks, 2),
            converged=np.zeros(blocks * LANES, bool),
            restless=np.zeros(blocks * LANES, bool),
            hunting=np.zeros(blocks * LANES, bool),
            rounds=problem.feeder.control_rounds if problem.controls or problem.uncovered else 0,
        )
        self.flow.factors[:] = 1.0
        self.flow.inputs[:] = problem.base_inputs[:, None]
        self.flow.positions[:] = problem.feeder.grid.first_positions[:, None]
        self._shared_flow = by_reference(self.flow)

    @abc.abstractmethod
    def reset(self, rows: Indices, factors: Floats) -> None:
        """Give `rows` these line and capacitor factors and their first positions, and no past."""

    @abc.abstractmethod
    def bind(self, function: Callable[..., None], *arguments: object) -> Callable[[], None]:
        """Return a call of the kernel ``function(*arguments, flow, solver, share)``."""

    @abc.abstractmethod
    def _solve_pending(self, rounds: int) -> None: ...

    def solve(self, inputs: Floats, nodes: Indices, with_controls: bool = False) -> Solved:
        """Solve the first rows, for `inputs` of (rows, inputs). A failed row needs a `reset`."""
        flow, rows = self.flow, len(inputs)
        flow.inputs[self._block[:rows], :, self._lane[:rows]] = inputs
        flow.pending[:rows], flow.pending[rows:] = True, False
        self._solve_pending(flow.rounds if with_controls else 0)
        converged = flow.converged[:rows].copy()
        loss_kw, load_kw = np.where(converged, [flow.loss_kw[:rows], flow.load_kw[:rows]], np.nan)
        return Solved(self.voltages(nodes, rows), loss_kw, load_kw, converged)

    def inputs(self) -> Floats:
        """Return the last inputs, (rows, inputs)."""
        return lanes.by_row(self.flow.inputs)[: self.rows]

    def head_kva(self) -> Complexes:
        """Return the power that the sources give, (rows,)."""
        kw, kvar = lanes.by_row(self.flow.head_kva)[: self.rows].T
        return np.asarray(kw + 1j * kvar)

    def positions(self) -> Floats:
        """Return where the taps and steps are, (rows, positions)."""
        return lanes.by_row(self.flow.positions)[: self.rows]

    def place(self, rows: Indices, positions: Floats) -> None:
        """Move the taps and steps of `rows`. Only the problem's `moving` ones may change."""
        self.flow.positions[rows // LANES, :, rows % LANES] = positions

    def voltages(self, nodes: Indices, rows: int | None = None) -> Complexes:
        """Return the last solutions at `nodes`, (rows, nodes), of all rows or the first."""
        v_pu = np.empty((rows or self.rows, len(nodes)), complex)
        _gather(self.flow.v_pu, self.flow.converged, self.slots[nodes], v_pu)
        return v_pu

    def snapshot(self) -> Self:
        """Return a twin to read the last solutions from, which later ones leave as it is."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.flow = Flow._make(map(copy.copy, self.flow))
        return twin

    def close(self) -> None:  # noqa: B027
        """Give back whatever is not plain memory."""


@kernel
def _gather(v_pu: Floats, converged: Mask, slots: Indices, by_row: Complexes) -> None:
    for row in range(len(by_row)):
        block, lane = v_pu[row // LANES], row % LANES
        for index in range(len(slots)):
            voltage = complex(block[slots[index], 0, lane], block[slots[index], 1, lane])
            by_row[row, index] = voltage if converged[row] else np.nan
