"""The power-flow problem that both engines solve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridgym.core.arrays import Floats, Indices
from gridgym.core.layout import side_by_side
from gridgym.feeder.model import Feeder
from gridgym.feeder.network import Branches
from gridgym.feeder.plants import plant_branches

UNITY = 0


@dataclass(frozen=True, eq=False)
class Problem:
    """A feeder, and the inputs that drive it.

    A scenario's inputs are, in order: the constant 1, a multiplier for each load shape, each
    plant's kW, and each plant's kvar. Its factors scale each line's length, then each capacitor.
    """

    feeder: Feeder
    shapes: int
    followed: Indices  # (loads, 2) the shape that each load's kW and kvar follow

    @classmethod
    def dealing_shapes(cls, feeder: Feeder, shapes: int = 1) -> "Problem":
        """Return the problem in which the loads take the shapes in turn."""
        dealt = np.arange(len(feeder.loads.names)) % shapes
        return cls(feeder, shapes, np.stack([dealt, dealt], axis=1))

    @cached_property
    def inputs(self) -> dict[str, slice]:
        """Where each kind of input lies."""
        plants = len(self.feeder.plants)
        return side_by_side({"unity": 1, "load": self.shapes, "kw": plants, "kvar": plants})

    @property
    def input_count(self) -> int:
        return self.inputs["kvar"].stop

    @cached_property
    def plant_inputs(self) -> Indices:
        """The inputs that are each plant's kW and kvar, (plants, 2)."""
        return np.column_stack([np.r_[self.inputs["kw"]], np.r_[self.inputs["kvar"]]])

    @cached_property
    def base_inputs(self) -> Floats:
        """The inputs of the base case: the file's own load, and idle plants."""
        return (np.arange(self.input_count) < self.inputs["kw"].start).astype(float)

    @cached_property
    def load_inputs(self) -> Indices:
        """The input that scales each load's kW and kvar, (loads, 2)."""
        inputs = self.inputs["load"].start + self.followed
        inputs[self.feeder.loads.fixed_kvar, 1] = UNITY
        return inputs

    def branches(self) -> tuple[Branches, Indices]:
        """Return all branches, the loads' first, and the inputs that scale their kW and kvar."""
        feeder = self.feeder
        loads, plants = feeder.loads.branches, plant_branches(feeder.plants, feeder.nodes)
        inputs = [
            self.load_inputs[loads["element"]],
            np.full((len(feeder.generators), 2), UNITY),
            self.plant_inputs[plants["element"]],
        ]
        return np.concatenate([loads, feeder.generators, plants]), np.concatenate(inputs)
