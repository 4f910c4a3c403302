"""The optimum of each interval on the true feeder."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridgym.baselines.base import Actions, Observations
from gridgym.baselines.volt_var.optimization import (
    loss_hessian,
    minimize,
    require_direct_control,
    voltage_limits,
)
from gridgym.baselines.volt_var.planner import VarPlanner
from gridgym.core.arrays import Floats
from gridgym.feeder.devices.groups import idle_inputs
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.simulator import Simulator
from gridgym.tasks.volt_var.task import FIRST_FACTOR, assign_days, parameter_space

_MARGIN_PU = 1e-5  # what the two engines may differ by
_SETTLED_ACTION = 2e-3
_MAX_PASSES = 10


class Oracle(VarPlanner):
    """Least violation first, then least loss, by sequential quadratic programming on the AC model.

    It is privileged: ``reset(env.unwrapped.episode_parameters)`` shows it what the episode drew.
    Where regulators or capacitors move by themselves, it takes them as it finds them.
    """

    privileged = True

    def __init__(self, model: VoltVarModel) -> None:
        super().__init__(model)
        self._hessian = loss_hessian(model)
        self._parameters: Mapping[str, Any] | None = None
        self._day: _TrueDay | None = None

    def reset(self, parameters: Mapping[str, Any] | None = None) -> None:
        self._parameters, self._day = parameters, None

    def act(self, observations: Observations) -> Actions:
        model, reading = self.model, self.model.read(observations)
        day = self._day = self._day or _TrueDay(model, self._parameters, len(observations))
        point = day.next_inputs()
        if day.steps == 1:
            day.commit(point, np.zeros_like(day.actions))

        actions, moving = day.actions.copy(), np.arange(len(observations))
        for _ in range(_MAX_PASSES):
            linear = day.simulator.linearize(point, actions, self._hessian.diagonal())
            limits = voltage_limits(
                model, linear.v_pu, linear.dv_pu, actions, reading.pv_share, _MARGIN_PU
            )
            gradient = (linear.dloss_kw - actions @ self._hessian)[moving]
            better = minimize(self._hessian, gradient, limits.take(moving), actions[moving] / 2)
            still_moving = abs(better - actions[moving]).max(axis=1) > _SETTLED_ACTION
            actions[moving], moving = better, moving[still_moving]
            if not moving.size:
                break
        day.commit(point, actions)
        return self._whole(actions)


class _TrueDay:
    """A twin of the env's rows, built from their hidden parameters."""

    def __init__(
        self, model: VoltVarModel, parameters: Mapping[str, Any] | None, rows: int
    ) -> None:
        require_direct_control(model, "The oracle")
        space = parameter_space(model)
        if parameters is None or set(parameters) != set(space.by_name):
            raise ValueError("The oracle needs reset(env.unwrapped.episode_parameters) first.")
        values = np.ones((rows, space.width))
        space.pin(parameters, values)
        self._model, self._rows, self.steps = model, rows, 0
        self._devices = model.devices(model.calendar, rows)
        assign_days(self._devices, np.arange(rows), values)
        self.simulator = Simulator(model, rows)
        self.simulator.configure(values[:, FIRST_FACTOR:])
        self.actions: Actions = np.zeros((rows, len(model.kva)))

    def next_inputs(self) -> Floats:
        """Return each row's true inputs in the next interval, were there no action."""
        problem, actions = self._model.problem, len(self._model.action_names)
        step, self.steps = self.steps, self.steps + 1
        return idle_inputs(self._devices, problem, actions, step % self._model.horizon)[
            : self._rows
        ]

    def commit(self, idle: Floats, actions: Actions) -> None:
        """Follow the env's own step, which may move taps and capacitors."""
        self.actions = actions
        if self._model.problem.controls or self._model.problem.uncovered:
            self.simulator.live(idle, actions)
