"""The interval that was last solved, by name."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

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

    def _shown(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.where(self._is_sound, values.T, 0).T[self._rows]

    @property
    def converged(self) -> Mask:
        """Whether the power flow has a sound solution."""
        return self._is_sound[self._rows]

    @cached_property
    def v_pu(self) -> Complexes:
        """Each node's complex voltage to ground."""
        nodes = np.arange(1, len(self._model.feeder.nodes.names))
        return self._shown(self._engine.voltages(nodes))

    @cached_property
    def watched_pu(self) -> Floats:
        """The voltages that the watched buses' customers get, as `node_names` lists them."""
        return self._model.watched.read(np.insert(self.v_pu, 0, 0, axis=-1))

    @cached_property
    def inverter_kw(self) -> Floats:
        """The real power that each inverter gives."""
        return self._inverters[..., 0]

    @cached_property
    def inverter_kvar(self) -> Floats:
        """The vars that each inverter injects."""
        return self._inverters[..., 1]

    @cached_property
    def tap(self) -> Floats:
        """Each regulator's tap, in steps from the middle of its range."""
        regulators = self._model.feeder.grid.regulators
        lowest, highest, step = np.reshape([regulator[1:] for regulator in regulators], (-1, 3)).T
        ratios = self._engine.positions()[:, : len(regulators)]
        return self._shown(((ratios - (lowest + highest) / 2) / step).round(6))

    @cached_property
    def capacitor_steps(self) -> Floats:
        """How many steps each capacitor has on."""
        return self._shown(self._engine.positions()[:, len(self._model.feeder.grid.regulators) :])

    @cached_property
    def hunting(self) -> Mask:
        """Whether the file's controls never came to rest, and were stopped."""
        flow = self._engine.flow
        is_stopped = flow.hunting | (flow.restless & (flow.rounds > 0))
        return is_stopped[: self._engine.rows][self._rows]

    @cached_property
    def _inverters(self) -> Floats:
        columns = self._model.problem.unit_inputs[: len(self._model.kva)]
        return self._shown(self._engine.inputs()[:, columns])
