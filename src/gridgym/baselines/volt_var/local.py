"""Baselines that coordinate nothing."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from gridgym.baselines.base import Actions, Controller, Observations
from gridgym.tasks.volt_var.model import VoltVarModel


class Zero(Controller):
    """No reactive power."""

    env_arguments: ClassVar[Mapping[str, Any]] = {"local_control": None}
    model: VoltVarModel

    @property
    def idle_groups(self) -> tuple[str, ...]:
        return tuple(group for group in self.model.layout.driven if group != "vars")

    def act(self, observations: Observations) -> Actions:
        needed = self.env_arguments["local_control"]
        if self.model.config.local_control != needed:
            name = type(self).__name__.lower()
            raise ValueError(
                f"The {name} baseline needs an env made with local_control={needed!r}."
            )
        return np.zeros((len(observations), len(self.model.action_names)))


class Droop(Zero):
    """The Volt-VAR curve of IEEE 1547-2018, Category B, settled within each interval.

    The settling is faster than a step, so the env does it, and this adds no offset.
    """

    env_arguments: ClassVar[Mapping[str, Any]] = {"local_control": "ieee1547"}

    @classmethod
    def suits(cls, model: VoltVarModel) -> bool:
        return bool(model.feeder.inverters)
