"""A controller's own copy of the power flow, with sensitivities by finite differences."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.core.lanes import LANES
from gridgym.feeder.powerflow import load_laws
from gridgym.feeder.powerflow.engine import Engine

if TYPE_CHECKING:
    from gridgym.tasks.volt_var.model import VoltVarModel


class OperatingPoint(NamedTuple):
    """The load and the sun in each row."""

    load: Floats  # (rows, shapes) multipliers
    pv_share: Floats  # (rows, inverters)


class Linearization(NamedTuple):
    """Solutions, and their derivatives with respect to the action. Failed rows are NaN."""

    v_pu: Floats  # (rows, nodes)
    loss_kw: Floats  # (rows,)
    dv_pu: Floats  # (rows, nodes, inverters)
    dloss_kw: Floats  # (rows, inverters)


class Simulator:
    """Solves `rows` scenarios of a model's feeder, with its controls held.

    A small batch leaves SIMD lanes idle, so it solves several variants of its rows side by side.
    """

    def __init__(self, model: "VoltVarModel", rows: int, engine: Engine | None = None) -> None:
        self._model, self._rows = model, rows
        is_native = engine is None and model.native_fit.obstacle is None
        self._abreast = max(1, 2 * LANES // rows) if is_native else 1
        self._engine = engine or model.native_fit.engine(self._abreast * rows)
        # A difference has to be wide enough to see past the loads that jump within it.
        self._probe = 0.25 if load_laws.jumping(model.feeder.loads.branches).any() else 0.02
        self.configure(np.ones((rows, model.feeder.grid.factor_count)))

    def configure(self, factors: Floats) -> None:
        """Set each row's line and capacitor factors."""
        self._refactor(np.tile(factors, (self._abreast, 1)))

    def _refactor(self, factors: Floats) -> None:
        self._factors = factors
        self._engine.reset(np.arange(len(factors)), factors)

    def solve(self, point: OperatingPoint, actions: Floats) -> tuple[Floats, Floats]:
        """Return the watched nodes' voltages and the losses. The actions are not limited."""
        v_pu, loss_kw = self.solve_variants(point, actions[None])
        return v_pu[0], loss_kw[0]

    def solve_variants(
        self, point: OperatingPoint, actions: Floats, factors: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Like `solve`, with a first axis of variants on the load, the actions or the factors.

        Given `factors`, it needs `configure` afterwards.
        """
        inputs = self._inputs(point, actions)
        v_pu = np.empty((len(inputs), self._rows, len(self._model.nodes)))
        loss_kw = np.empty((len(inputs), self._rows))
        for first in range(0, len(inputs), self._abreast):
            part = slice(first, first + self._abreast)
            if factors is not None:
                self._refactor(np.concatenate(factors[part]))
            solution = self._engine.solve(np.concatenate(inputs[part]), self._model.nodes)
            if (failed := np.flatnonzero(~solution.converged)).size:
                self._engine.reset(failed, self._factors[failed])
            v_pu[part] = abs(solution.v_pu).reshape(v_pu[part].shape)
            loss_kw[part] = solution.loss_kw.reshape(-1, self._rows)
        return v_pu, loss_kw

    def _inputs(self, point: OperatingPoint, actions: Floats) -> Floats:
        model, problem = self._model, self._model.problem
        kw, kvar, inverters = (
            problem.inputs["kw"].start,
            problem.inputs["kvar"].start,
            len(model.kva),
        )
        variants_and_rows = np.broadcast_shapes(point.load.shape[:-1], actions.shape[:-1])
        inputs = np.ones((*variants_and_rows, problem.input_count))
        inputs[..., problem.inputs["load"]] = point.load
        inputs[..., kw : kw + inverters] = point.pv_share * model.kw
        inputs[..., kvar : kvar + inverters] = actions * model.kva
        for index, plant in enumerate(model.feeder.other_plants, start=inverters):
            inputs[..., kw + index] = np.minimum(point.pv_share.max(axis=1) * plant.kw, plant.kva)
            inputs[..., kvar + index] = inputs[..., kw + index] * plant.kvar_per_kw
        return inputs

    def linearize(
        self, point: OperatingPoint, actions: Floats, curvature_kw: Floats | None = None
    ) -> Linearization:
        """Differentiate about `actions`. Knowing the losses' second derivatives halves the work."""
        count, probe = actions.shape[1], self._probe
        up = probe * np.eye(count)
        steps = np.vstack([np.zeros(count), up, *([-up] if curvature_kw is None else [])])
        v_pu, loss_kw = self.solve_variants(point, actions + steps[:, None])
        above = slice(1, 1 + count)
        if curvature_kw is None:
            below, span, bend_kw = slice(1 + count, None), 2 * probe, np.zeros(count)
        else:
            below, span, bend_kw = slice(1), probe, curvature_kw * probe / 2
        dv_pu = np.ascontiguousarray(((v_pu[above] - v_pu[below]) / span).transpose(1, 2, 0))
        dloss_kw = (loss_kw[above] - loss_kw[below]).T / span - bend_kw
        return Linearization(v_pu[0], loss_kw[0], dv_pu, dloss_kw)
