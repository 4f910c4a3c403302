"""The reference engine: OpenDSS itself, with a circuit for each row."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import Share, run_uncompiled
from gridgym.core.lanes import LANES, block_count
from gridgym.feeder.errors import FeederError
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.powerflow.scenario import Order, Scenarios
from gridgym.feeder.worker import CrashError, Local, Remote

_BYTES_PER_CONTEXT, _BYTES_PER_NODE = 2e6, 12e3


class OpenDSSEngine(Engine):
    """Solves one row after another. A user's circuits live in a process of their own.

    OpenDSS cannot save a circuit's state. So each row keeps its orders since its reset, and a copy
    of the engine carries them out again.
    """

    name = "opendss"

    def __init__(self, problem: Problem, rows: int) -> None:
        nodes = len(problem.feeder.nodes.names)
        validation.fits_in_memory(
            f"A batch of {rows:,} envs on OpenDSS",
            rows * (_BYTES_PER_CONTEXT + _BYTES_PER_NODE * nodes),
        )
        super().__init__(problem, rows, slots=np.arange(nodes))
        self._orders: list[list[Order]] = [[] for _ in range(rows)]
        self._host: Local | Remote | None = None
        self._is_closed = False

    def reset(self, rows: Indices, factors: Floats) -> None:
        self.place(rows, self.problem.feeder.grid.first_positions)
        self.flow.factors[rows // LANES, :, rows % LANES] = factors
        for row in rows.tolist():
            self._orders[row] = []
        pairs = zip(rows.tolist(), factors.copy(), strict=True)
        self._carry_out([Order(row, "reset", (own,)) for row, own in pairs])

    def bind(self, function: Callable[..., None], *arguments: object) -> Callable[[], None]:
        share = Share(0, 0, block_count(self.rows))
        return functools.partial(
            run_uncompiled(function), *arguments, self._shared_flow, self, share
        )

    def _solve_pending(self, rounds: int) -> None:
        for block in range(block_count(self.rows)):
            self.solve_block(block, 0, rounds)

    def solve_block(self, block: int, first_round: int, end_round: int) -> None:
        """Do what `solver.solve_block` says."""
        flow, first = self.flow, block * LANES
        lanes = flow.pending[first : first + LANES].nonzero()[0].tolist()
        inputs, positions = flow.inputs[block].T.copy(), flow.positions[block].T.copy()
        orders = [
            Order(first + lane, "solve", (inputs[lane], positions[lane], first_round, end_round))
            for lane in lanes
        ]
        for lane, outcome in zip(lanes, self._carry_out(orders), strict=True):
            row = first + lane
            flow.v_pu[block, :, :, lane], flow.positions[block, :, lane] = outcome[:2]
            flow.loss_kw[row], flow.load_kw[row] = outcome.loss_kw, outcome.load_kw
            flow.head_kva[block, :, lane] = outcome.head_kva
            flow.converged[row] = outcome.converged
            flow.restless[row], flow.hunting[row] = outcome.is_restless, outcome.is_hunting

    def _carry_out(self, orders: list[Order]) -> list[Any]:
        try:
            if self._host is None or not self._host.is_alive:
                keep = Local if self.problem.feeder.circuit.is_trusted else Remote
                host = keep(Scenarios, self.problem, self.rows)
                for past in self._orders:
                    host.call("carry_out", past)
                self._host = host
            results: list[Any] = self._host.call("carry_out", orders)
        except CrashError:
            path = self.problem.feeder.circuit.script.path
            raise FeederError(f"{path}: OpenDSS crashed while it solved this circuit.") from None
        for order in orders:
            self._orders[order.row].append(order)
        return results

    def close(self) -> None:
        self._is_closed = True
        if self._host:
            self._host.close()

    def __getstate__(self) -> dict[str, Any]:
        if self._is_closed:
            raise ValueError("A closed env cannot be copied.")
        return vars(self) | {"_host": None}
