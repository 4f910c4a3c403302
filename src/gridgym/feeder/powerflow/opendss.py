"""The reference engine: OpenDSS itself, with a circuit for each row."""

import functools
from collections.abc import Callable

import numpy as np

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import Share, run_uncompiled
from gridgym.core.lanes import LANES, block_count
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.powerflow.scenario import Scenario

_BYTES_PER_CONTEXT, _BYTES_PER_NODE = 2e6, 12e3


class OpenDSSEngine(Engine):
    """Solves one row after another. With `controls_active`, regulators and capacitors move."""

    name = "opendss"

    def __init__(self, problem: Problem, rows: int, controls_active: bool = False) -> None:
        nodes = len(problem.feeder.nodes.names)
        validation.fits_in_memory(
            f"A batch of {rows:,} envs on OpenDSS",
            rows * (_BYTES_PER_CONTEXT + _BYTES_PER_NODE * nodes),
        )
        super().__init__(problem, rows, slots=np.arange(nodes))
        self.controls_active = controls_active
        self._scenarios = [Scenario(problem) for _ in range(rows)]

    def reset(self, rows: Indices, factors: Floats) -> None:
        for row, row_factors in zip(rows, factors, strict=True):
            self._scenarios[row].reset(row_factors)

    def bind(self, function: Callable[..., None], *arguments: object) -> Callable[[], None]:
        share = Share(0, 0, block_count(self.rows))
        return functools.partial(run_uncompiled(function), *arguments, self.flow, self, share)

    def _solve_pending(self) -> None:
        for block in range(block_count(self.rows)):
            self.solve_block(block)

    def solve_block(self, block: int) -> None:
        """Solve the pending rows of one block."""
        flow = self.flow
        for lane in flow.pending[block * LANES : (block + 1) * LANES].nonzero()[0].tolist():
            row = block * LANES + lane
            scenario = self._scenarios[row]
            inputs = flow.inputs[block, :, lane]
            flow.converged[row] = scenario.solve(inputs, self.controls_active)
            flow.v_pu[block, :, :, lane] = scenario.v_pu()
            flow.loss_kw[row], flow.load_kw[row] = scenario.loss_and_load_kw(inputs)

    def close(self) -> None:
        for scenario in self._scenarios:
            scenario.release()
