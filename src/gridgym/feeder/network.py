"""A feeder as arrays: what OpenDSS compiled, in a form that any solver can take.

Nodes are numbered as in OpenDSS, from 1, with 0 for ground. Voltages are in per unit of each
node's own base, and powers in kVA, so an admittance is in kVA per pu² and a current in kVA per pu.
"""

import enum
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from gridgym.core.arrays import Complexes, Floats, Indices

GROUND = 0


class LoadModel(enum.IntEnum):
    """How power depends on voltage. The numbers are those of OpenDSS's loads."""

    POWER = 1
    IMPEDANCE = 2
    MOTOR = 3
    EXPONENTIAL = 4
    CURRENT = 5
    FIXED_KVAR = 6
    FIXED_REACTANCE = 7
    ZIP = 8
    GENERATOR = 9  # constant power, and the matching impedance outside the limits


BRANCH = np.dtype(
    [
        ("element", np.intp),  # which load, generator or plant it is a part of
        ("nodes", np.intp, 2),  # current flows in at the first and out at the second
        ("rated_pu", float),
        ("kw", float),  # drawn at rated voltage
        ("kvar", float),
        ("model", np.int8),
        ("limits", float, 3),  # Vlowpu, Vminpu and Vmaxpu, as shares of the rated voltage
        ("exponents", float, 2),  # of the voltage, in kW and in kvar (EXPONENTIAL)
        ("zipv", float, 7),  # shares of Z, I and P in kW, then in kvar, then the cut-off (ZIP)
    ]
)
"""One phase of a load or generator, between two nodes."""

STAMP = np.dtype(
    [("row", np.intp), ("column", np.intp), ("y", complex), ("factor", np.intp), ("power", np.int8)]
)
"""A term of the admittance matrix: y × (the factor of that index) ** power."""

Branches = NDArray[np.void]
Stamps = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Nodes:
    """Every conductor of every bus, with its voltage in the base case."""

    names: tuple[str, ...]  # "675.2"; the first is ground
    base_v: Floats  # line to neutral
    v_pu: Complexes

    @cached_property
    def by_bus(self) -> dict[str, dict[int, int]]:
        """For each bus, the node of each of its conductors, in rising order of conductor."""
        buses: dict[str, dict[int, int]] = {}
        for node, name in enumerate(self.names[1:], start=1):
            bus, _, conductor = name.rpartition(".")
            buses.setdefault(bus, {})[int(conductor)] = node
        return {bus: dict(sorted(conductors.items())) for bus, conductors in buses.items()}

    def bus(self, node: int) -> str:
        """Return the name of a node's bus."""
        return self.names[node].rpartition(".")[0]

    def phases(self, bus: str) -> dict[int, int]:
        """Return the nodes of a bus's live phases, by conductor. Neutrals are not phases."""
        conductors = self.by_bus[bus]
        highest_pu = max(abs(self.v_pu[node]) for node in conductors.values())
        return {
            conductor: node
            for conductor, node in conductors.items()
            if conductor <= 3
            and abs(self.v_pu[node]) > 0.5 * highest_pu
            and abs(self.v_pu[node]) * self.base_v[node] > 1.0
        }


@dataclass(frozen=True, eq=False)
class Grid:
    """The linear part of a feeder. Its factors scale each line's length, then each capacitor."""

    stamps: Stamps  # all but the sources' own impedances
    source_stamps: Stamps
    source_current: Complexes  # (nodes,) Norton currents
    lines: tuple[str, ...]
    line_weights: Floats  # kVA lost in each line in the base case
    capacitors: tuple[str, ...]
    links: Indices  # (links, 2) a node at each end of everything that joins two buses

    @property
    def factor_count(self) -> int:
        return len(self.lines) + len(self.capacitors)

    def matrix(self) -> scipy.sparse.csc_array:
        """Return the nominal admittance matrix, sources included, with an empty row for ground."""
        stamps = np.concatenate([self.stamps, self.source_stamps])
        shape = (self.source_current.size,) * 2
        return scipy.sparse.csc_array((stamps["y"], (stamps["row"], stamps["column"])), shape)


@dataclass(frozen=True)
class Plant:
    """A solar plant. Its power is split equally over its branches."""

    name: str
    bus: str
    branches: tuple[tuple[int, int], ...]  # pairs of the bus's conductors; 0 is ground
    kw: float
    kva: float
    kvar_per_kw: float = 0.0  # for a plant that the agent does not control

    def node_pairs(self, nodes: Nodes) -> list[tuple[int, int]]:
        """Return the nodes of each branch. A conductor that is not there counts as ground."""
        at = nodes.by_bus.get(self.bus, {})
        return [(at.get(a, GROUND), at.get(b, GROUND)) for a, b in self.branches]

    def phases(self, nodes: Nodes) -> list[int]:
        """Return the nodes of the phases that it is connected to."""
        used = {conductor for branch in self.branches for conductor in branch}
        return [node for conductor, node in nodes.phases(self.bus).items() if conductor in used]


def without_ground(stamps: Stamps) -> Stamps:
    """Drop the stamps in ground's row and column, which the matrix does not have."""
    return np.asarray(stamps[(stamps["row"] != GROUND) & (stamps["column"] != GROUND)])


def branch_voltages(branches: Branches, v_pu: Complexes) -> Complexes:
    """Return the voltage across each branch."""
    return np.asarray(v_pu[branches["nodes"][:, 0]] - v_pu[branches["nodes"][:, 1]])
