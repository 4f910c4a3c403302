"""What the baselines that plan the inverters' vars have in common."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from gridgym.baselines.base import Actions, Controller
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.observations import COMPILED_TERMS


class VarPlanner(Controller):
    """Sets the vars from the default observations, and leaves every other device at 0."""

    env_arguments: ClassVar[Mapping[str, Any]] = {"local_control": None}
    model: VoltVarModel

    def __init__(self, model: VoltVarModel) -> None:
        require_vars(model, type(self).__name__)
        super().__init__(model)

    @classmethod
    def suits(cls, model: VoltVarModel) -> bool:
        return "vars" in model.layout.driven and set(COMPILED_TERMS) <= model.layout.observed.keys()

    @property
    def idle_groups(self) -> tuple[str, ...]:
        return tuple(group for group in self.model.layout.driven if group != "vars")

    def _whole(self, planned: Actions) -> Actions:
        """Return the action that has these vars."""
        actions = np.zeros((len(planned), len(self.model.action_names)))
        actions[:, self.model.layout.driven["vars"]] = planned
        return actions


def require_vars(model: VoltVarModel, user: str) -> None:
    """Refuse an env whose vars cannot be planned."""
    if not VarPlanner.suits(model):
        needed = ", ".join(COMPILED_TERMS)
        raise ValueError(f"{user} needs 'vars' among the actions, and the observations {needed}.")
