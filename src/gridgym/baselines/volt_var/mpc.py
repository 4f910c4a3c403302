"""Model-predictive control on the adapted nominal model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridgym.baselines.base import Actions, Observations
from gridgym.baselines.volt_var.adaptation import AdaptedModel
from gridgym.baselines.volt_var.optimization import Limits, minimize
from gridgym.baselines.volt_var.planner import VarPlanner
from gridgym.core import validation
from gridgym.tasks.volt_var.model import VoltVarModel


class MPC(VarPlanner):
    """Plans the vars over a receding horizon, for the least loss within soft voltage limits.

    It sees the nominal model and the observations, and nothing else. Load is forecast as the
    typical day times its estimated scale, and sun as the typical day times its latest ratio.

    Args:
        model: The env's `nominal_model`.
        horizon: How many intervals each plan covers.
        move_cost: The weight on changes of action, relative to the losses' own curvature.
    """

    def __init__(self, model: VoltVarModel, horizon: int = 2, move_cost: float = 0.05) -> None:
        super().__init__(model)
        self.horizon = validation.integer("horizon", horizon, at_least=1)
        self.move_cost = validation.number("move_cost", move_cost, at_least=0)
        self._adapted: AdaptedModel | None = None

    def reset(self, parameters: Mapping[str, Any] | None = None) -> None:
        self._adapted = None

    def act(self, observations: Observations) -> Actions:
        if self._adapted is None or self._adapted.rows != len(observations):
            self._adapted = AdaptedModel(self.model, len(observations), "MPC")
        adapted = self._adapted
        adapted.observe(observations)
        last, losses = adapted.last_actions, adapted.loss_hessian
        stages = [adapted.predict(last, ahead) for ahead in range(self.horizon)]

        moves = np.eye(self.horizon) - np.eye(self.horizon, k=-1)
        hessian = np.kron(np.eye(self.horizon) + self.move_cost * moves.T @ moves, losses)
        gradients = [stage.dloss_kw - last @ losses for stage in stages]
        gradients[0] -= self.move_cost * last @ losses
        plan = minimize(
            hessian.astype(float),
            np.hstack(gradients),
            _side_by_side([stage.limits for stage in stages]),
            fallback=np.tile(last / 2, self.horizon),
        )
        # The env gets float32, and the model has to learn from what the env got.
        actions = plan[:, : last.shape[1]].astype(np.float32).astype(float)
        adapted.record(actions)
        return self._whole(actions)


def _side_by_side(stages: Sequence[Limits]) -> Limits:
    """Join the limits of intervals that each have actions of their own."""
    rows, nodes, inverters = stages[0].dv_pu.shape
    dv_pu = np.zeros((rows, len(stages), nodes, len(stages), inverters))
    for index, stage in enumerate(stages):
        dv_pu[:, index, :, index] = stage.dv_pu
    return Limits(
        dv_pu.reshape(rows, len(stages) * nodes, -1),
        low=np.hstack([stage.low for stage in stages]),
        high=np.hstack([stage.high for stage in stages]),
        least=np.hstack([stage.least for stage in stages]),
        most=np.hstack([stage.most for stage in stages]),
        buses=np.hstack([stage.buses + index * nodes for index, stage in enumerate(stages)]),
    )
