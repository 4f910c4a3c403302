"""The power-flow problem that both engines solve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridgym.core.arrays import Floats, Indices
from gridgym.feeder.model import Feeder
from gridgym.feeder.network import Branches
from gridgym.feeder.plants import plant_branches

UNITY = 0
FIRST_SHAPE = 1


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

    @property
    def first_kw(self) -> int:
        return FIRST_SHAPE + self.shapes

    @property
    def first_kvar(self) -> int:
        return self.first_kw + len(self.feeder.plants)

    @property
    def input_count(self) -> int:
        return self.first_kvar + len(self.feeder.plants)

    @cached_property
    def base_inputs(self) -> Floats:
        """The inputs of the base case: the file's own load, and idle plants."""
        return (np.arange(self.input_count) < self.first_kw).astype(float)

    @cached_property
    def load_inputs(self) -> Indices:
        """The input that scales each load's kW and kvar, (loads, 2)."""
        inputs = FIRST_SHAPE + self.followed
        inputs[self.feeder.loads.fixed_kvar, 1] = UNITY
        return inputs

    def branches(self) -> tuple[Branches, Indices]:
        """Return all branches, the loads' first, and the inputs that scale their kW and kvar."""
        feeder = self.feeder
        loads, plants = feeder.loads.branches, plant_branches(feeder.plants, feeder.nodes)
        inputs = [
            self.load_inputs[loads["element"]],
            np.full((len(feeder.generators), 2), UNITY),
            plants["element"][:, None] + [self.first_kw, self.first_kvar],
        ]
        return np.concatenate([loads, feeder.generators, plants]), np.concatenate(inputs)
