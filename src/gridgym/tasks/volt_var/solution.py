"""The interval that was last solved, by name."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridgym.core.arrays import Complexes, Floats, Mask

if TYPE_CHECKING:
    from gridgym.tasks.volt_var.task import VoltVarTask


class Solution:
    """What is true of an interval, whatever the observation makes of it.

    Each array has a leading axis of rows, or none on a single env. A failed row reads 0. Later
    steps leave a solution as it is, and each array is worked out when it is first asked for.
    """

    def __init__(self, task: "VoltVarTask", rows: slice | int = slice(None)) -> None:
        self._model, self._rows = task.nominal_model, rows
        self._engine = task.engine.snapshot()
        self._is_sound = task.batch.flag[: task.engine.rows].copy()

    def _shown(self, values: Any) -> Any:
        return np.where(self._is_sound, values.T, 0).T[self._rows]

    @property
    def converged(self) -> Mask:
        """Whether the power flow has a sound solution."""
        return self._is_sound[self._rows]

    @cached_property
    def v_pu(self) -> Complexes:
        """Each node's complex voltage to ground."""
        nodes = np.arange(1, len(self._model.feeder.nodes.names))
        return self._shown(self._engine.voltages(nodes))  # type: ignore[no-any-return]

    @cached_property
    def inverter_kvar(self) -> Floats:
        """The vars that each inverter injects."""
        columns = self._model.problem.plant_inputs[: len(self._model.kva), 1]
        return self._shown(self._engine.inputs()[:, columns])  # type: ignore[no-any-return]
