"""The systems that can be simulated: one machine on an infinite bus, or a bundled network."""

import dataclasses
import functools
import math
import tomllib
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes, Floats
from gridgym.data import DATA_DIR
from gridgym.dynamics.classical.network import NONE, Branch, Network, assemble

_POWER_FLOW_ITERATIONS = 8  # both bundled cases reach rounding error in five
_BOLTED_X_PU = 1e-4  # as in the ANDES runs that the networks are validated against


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    """Classical machines on a network. Buses are numbered from 1, and indexed from 0."""

    network: Network
    frequency_hz: float
    inertia_s: Floats  # H, on the system's base
    dispatch_pu: Floats
    rating_pu: Floats  # the base of each machine's damping
    machine_buses: tuple[int, ...]
    lines: tuple[tuple[int, int], ...]  # the buses of the first branches, lower number first
    infinite_bus: bool = False
    default_trip: int = NONE  # the branch that clearing a fault opens

    @property
    def machines(self) -> int:
        return len(self.inertia_s)

    @property
    def inertia(self) -> Floats:
        """M, in pu of power per rad/s²."""
        return self.inertia_s / (math.pi * self.frequency_hz)

    @property
    def unit_damping(self) -> Floats:
        """D, in pu of power per rad/s, at 1 pu of torque per pu of speed."""
        return self.rating_pu / (2 * math.pi * self.frequency_hz)

    @property
    def centre_weights(self) -> Floats:
        """Each machine's share in the centre of inertia: none beside an infinite bus."""
        return np.zeros(self.machines) if self.infinite_bus else self.inertia / self.inertia.sum()


def single_machine(
    inertia_s: float, frequency_hz: float, p_m_pu: float, p_peak_pu: float, p_peak_after_pu: float
) -> Case:
    """Return a machine that feeds an infinite bus through one bus, where the fault falls.

    If the peak power is lower after the fault, a second circuit makes up the difference until then.
    """
    bus, machine, infinite_bus = range(3)
    x_machine = 0.5 / p_peak_pu  # any split of the reactance gives the same swing
    x_before, x_after = 1 / p_peak_pu - x_machine, 1 / p_peak_after_pu - x_machine
    branches = [Branch(machine, bus, x_machine), Branch(bus, infinite_bus, x_after)]
    if trips := x_after > x_before:
        branches.append(Branch(bus, infinite_bus, x_before * x_after / (x_after - x_before)))
    return Case(
        network=Network.build(branches, load_pu=[0.0], emf_pu=[1.0, 1.0]),
        frequency_hz=frequency_hz,
        inertia_s=np.array([inertia_s], float),
        dispatch_pu=np.array([p_m_pu], float),
        rating_pu=np.ones(1),
        machine_buses=(),
        lines=(),
        infinite_bus=True,
        default_trip=len(branches) - 1 if trips else NONE,
    )


@functools.cache
def bundled(name: str) -> Case:
    """Read a network, and fix its loads and internal voltages from its power flow."""
    data = tomllib.loads((DATA_DIR / "machines" / f"{name}.toml").read_text(encoding="utf-8"))
    buses, machines = data["buses"], data["machines"]
    lines = [branch.pop("buses") for branch in data["branches"]]
    branches = [
        Branch(first - 1, second - 1, **constants)
        for (first, second), constants in zip(lines, data["branches"], strict=True)
    ]
    demand = np.zeros(buses, complex)
    for load in data["loads"]:
        demand[load["bus"] - 1] = complex(load["p_pu"], load["q_pu"])

    admittance = np.empty((buses, buses), complex)
    assemble(Network.build(branches, np.zeros(buses), []), 1.0, 1.0, NONE, admittance)
    voltage = _power_flow(admittance, demand, machines)
    terminals = [machine["bus"] - 1 for machine in machines]
    output = (voltage * (admittance @ voltage).conj() + demand)[terminals]
    x_pu = np.array([machine["x_pu"] for machine in machines])
    emf = voltage[terminals] + 1j * x_pu * (output / voltage[terminals]).conj()

    branches += [Branch(buses + i, bus, x_pu[i]) for i, bus in enumerate(terminals)]
    load_pu = demand.conj() / abs(voltage) ** 2
    return Case(
        network=Network.build(branches, load_pu, [*abs(emf), 0.0], _BOLTED_X_PU),
        frequency_hz=data["frequency_hz"],
        inertia_s=np.array([machine["inertia_s"] for machine in machines]),
        dispatch_pu=output.real.copy(),
        rating_pu=output.real.copy(),  # the sources give no ratings
        machine_buses=tuple(machine["bus"] for machine in machines),
        lines=tuple((min(line), max(line)) for line in lines),
    )


def _power_flow(admittance: Complexes, demand: Complexes, machines: list[Any]) -> Complexes:
    """Return the bus voltages, by Newton's method on their angles and magnitudes."""
    buses = len(demand)
    polar = np.array([np.zeros(buses), np.ones(buses)])
    free = np.ones((2, buses), bool)
    injection = -demand
    for machine in machines:
        bus = machine["bus"] - 1
        polar[1, bus], free[:, bus] = machine["v_pu"], ("p_pu" in machine, False)
        injection[bus] += machine.get("p_pu", 0.0)
    for _ in range(_POWER_FLOW_ITERATIONS):
        voltage = polar[1] * np.exp(1j * polar[0])
        flows = voltage[:, None] * (admittance * voltage).conj()
        power = flows.sum(axis=1)
        slopes = np.hstack([1j * (np.diag(power) - flows), (np.diag(power) + flows) / polar[1]])
        jacobian = np.vstack([slopes.real, slopes.imag])[np.ix_(free.ravel(), free.ravel())]
        mismatch = injection - power
        polar[free] += np.linalg.solve(jacobian, np.array([mismatch.real, mismatch.imag])[free])
    return np.asarray(polar[1] * np.exp(1j * polar[0]))
