"""A feeder as arrays: what OpenDSS compiled, in a form that any solver can take.

Nodes are numbered as in OpenDSS, from 1, with 0 for ground. Voltages are in per unit of each
node's own base, and powers in kVA, so an admittance is in kVA per pu² and a current in kVA per pu.
"""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Complexes, Floats, Indices
from gridgym.feeder.series import Series

_BRANCH_KINDS = ("line.", "transformer.", "autotrans.")
GROUND = 0
LAST_PHASE = 3  # a bus's higher conductors are neutrals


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
    LONE_DELTA = 10  # the same on one phase in delta, where OpenDSS takes a third of that impedance


BRANCH = np.dtype(
    [
        ("element", np.intp),  # which load, generator or unit it is a part of
        ("nodes", np.intp, 2),  # current flows in at the first and out at the second
        ("rated_pu", float),
        ("share", float),  # of its element's power
        ("model", np.int8),
        ("limits", float, 3),  # Vlowpu, Vminpu and Vmaxpu, as shares of the rated voltage
        ("exponents", float, 2),  # of the voltage, in kW and in kvar (EXPONENTIAL)
        ("zipv", float, 7),  # shares of Z, I and P in kW, then in kvar, then the cut-off (ZIP)
    ]
)
"""One phase of a load or generator, between two nodes."""

STAMP = np.dtype(
    [
        ("row", np.intp),
        ("column", np.intp),
        ("y", complex),
        ("factor", np.intp),
        ("power", np.int8),
        ("movers", np.intp, 2),
        ("conductor", np.intp),  # of an element, into which it drives a current
    ]
)
"""A term of the admittance matrix: y × (the factor of that index) ** power × its two movers."""

MOVER = np.dtype([("position", np.intp), ("is_tap", bool), ("value", float)], align=True)
"""How a position scales a stamp: a tap by value / ratio, and a bank by 1 above `value` steps.

The first mover stands for none, and is always 1.
"""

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


class Element(NamedTuple):
    """A line, transformer or the like. Its conductors are numbered on from `first_conductor`."""

    first_conductor: int
    nodes: Indices  # (terminals, conductors)
    phases: int
    normal_a: float  # the rated current at its first terminal
    is_shunt: bool
    softening: float = 1.0  # of a switch too stiff to solve, by which its stamps are scaled


class Regulator(NamedTuple):
    """A tapped winding, with its range and step as ratios."""

    transformer: str
    lowest: float
    highest: float
    step: float


class Bank(NamedTuple):
    """A capacitor. If it `is_orderly`, its steps go on one after another and have movers."""

    name: str
    steps: int
    kvar: float
    is_orderly: bool


class Source(NamedTuple):
    """A voltage source, as Norton currents into its nodes, and what scales them over time."""

    nodes: Indices
    current: Complexes
    series: Series


@dataclass(frozen=True, eq=False)
class Grid:
    """The linear part of a feeder.

    Its factors scale each line's length, then each capacitor. Its positions are each regulator's
    ratio, then the steps that each bank has on.
    """

    node_count: int
    stamps: Stamps  # all but the sources' own impedances
    source_stamps: Stamps
    sources: tuple[Source, ...]
    elements: dict[str, Element]  # by full name, in lower case
    lines: tuple[str, ...]
    line_weights: Floats  # kVA lost in each line in the base case
    capacitors: tuple[str, ...]
    regulators: tuple[Regulator, ...]
    banks: tuple[Bank, ...]
    movers: NDArray[np.void]
    first_positions: Floats

    @property
    def factor_count(self) -> int:
        return len(self.lines) + len(self.capacitors)

    @cached_property
    def source_current(self) -> Complexes:
        """The sources' Norton current into each node."""
        current = np.zeros(self.node_count, complex)
        for source in self.sources:
            np.add.at(current, source.nodes, source.current)
        return current

    @cached_property
    def branches(self) -> tuple[str, ...]:
        """The full names of the lines and transformers."""
        return tuple(name for name in self.elements if name.startswith(_BRANCH_KINDS))

    @cached_property
    def links(self) -> Indices:
        """A node at each end of everything that joins two buses, (links, 2)."""
        ends = [element.nodes.max(axis=1).tolist() for element in self.elements.values()]
        pairs = [(first, end) for first, *rest in ends for end in rest if first and end]
        return np.array(pairs, np.intp).reshape(-1, 2)

    def at_first_positions(self, stamps: Stamps) -> Complexes:
        """Return the admittance of stamps where their taps and steps start."""
        movers = self.movers[1:]
        is_on = movers["is_tap"] | (self.first_positions[movers["position"]] > movers["value"])
        return np.asarray(stamps["y"] * np.append(True, is_on)[stamps["movers"]].all(axis=1))


def without_ground(stamps: Stamps) -> Stamps:
    """Drop the stamps in ground's row and column, which the matrix does not have."""
    return np.asarray(stamps[(stamps["row"] != GROUND) & (stamps["column"] != GROUND)])


def branch_voltages(branches: Branches, v_pu: Complexes) -> Complexes:
    """Return the voltage across each branch."""
    return np.asarray(v_pu[branches["nodes"][:, 0]] - v_pu[branches["nodes"][:, 1]])


def phase_pairs(terminal: Iterable[int], phases: int, is_delta: bool) -> list[tuple[int, int]]:
    """Return the two ends of each phase of a load, generator or inverter."""
    at = [int(end) for end in terminal]
    return [(at[phase], at[(phase + 1) % len(at) if is_delta else -1]) for phase in range(phases)]
