"""Solar plants: the inverters that a user lists, and the file's own PVSystems."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from gridgym.core import validation
from gridgym.feeder.circuit import each
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError
from gridgym.feeder.language.syntax import quote
from gridgym.feeder.loads import phase_pairs
from gridgym.feeder.network import BRANCH, GROUND, Branches, Grid, LoadModel, Nodes, Plant

_DEFAULT_KVA_PER_KW = 1.2
_LIMITS = (0.0, 0.25, 4.0)  # so wide that a plant's power is constant in any sound power flow


@dataclasses.dataclass(frozen=True)
class Inverter:
    """An entry of ``inverters=``.

    Args:
        bus: Where it is, with its phases if it should not take them all: "675" or "611.3".
        kw: Its real power in full sun.
        kva: Its rating, by default 1.2 × `kw`.
        name: The name of its action and agent, by default "PV" and the bus.
    """

    bus: str = ""
    kw: float | None = None
    kva: float | None = None
    name: str | None = None

    @classmethod
    def parse(cls, entry: object) -> "Inverter":
        """Read a dict of the fields."""
        if isinstance(entry, Inverter):
            return entry
        if not isinstance(entry, Mapping):
            raise TypeError(f"An inverter is a dict with bus, kw and kva, not {entry!r}.")
        return validation.from_arguments(cls, entry)

    def __post_init__(self) -> None:
        if not isinstance(self.bus, str | int) or self.bus == "":
            raise TypeError(f"An inverter needs a bus, such as '675' or '611.3', not {self.bus!r}.")
        kw = validation.number(f"kw of the inverter at {self.bus}", self.kw, above=0)
        if self.kva is not None:
            validation.number(f"kva of the inverter at {self.bus}", self.kva, above=0)
        object.__setattr__(self, "kva", self.kva or _DEFAULT_KVA_PER_KW * kw)


def read_pv_systems(dss: Context) -> list[Plant]:
    """Read the file's enabled PVSystems."""
    pv, plants = dss.PVsystems, []
    for _ in each(pv):
        is_delta = dss.Properties.Value("conn").lower() == "delta"
        pairs = phase_pairs(dss.CktElement.NodeOrder(), dss.CktElement.NumPhases(), is_delta)
        kvar_per_kw = math.copysign(math.tan(math.acos(abs(pv.pf()))), pv.pf())
        bus = dss.CktElement.BusNames()[0].partition(".")[0].lower()
        plants.append(Plant(pv.Name(), bus, tuple(pairs), pv.Pmpp(), pv.kVARated(), kvar_per_kw))
    return plants


def is_live(plant: Plant, nodes: Nodes) -> bool:
    """Whether every branch of a plant has a voltage across it."""
    return all(abs(nodes.v_pu[a] - nodes.v_pu[b]) > 0.5 for a, b in plant.node_pairs(nodes))


def place_inverters(inverters: Sequence[Inverter], nodes: Nodes, grid: Grid) -> list[Plant]:
    """Connect each inverter to its bus in the way that the bus allows."""
    leakage = 1e-9 * scipy.sparse.eye_array(len(nodes.names))  # so that dead nodes factorise too
    network = scipy.sparse.linalg.splu((grid.matrix() + leakage).tocsc())
    plants = []
    for inverter, name in zip(inverters, _names(inverters), strict=True):
        label, *conductors = str(inverter.bus).strip().split(".")
        bus = find_bus(label, nodes)
        branches = _connect(bus, _chosen_phases(bus, conductors, nodes), nodes, network)
        plants.append(Plant(name, bus, branches, float(inverter.kw or 0), float(inverter.kva or 0)))
    return plants


def _names(inverters: Sequence[Inverter]) -> list[str]:
    """Name each inverter by its bus, adding its phases and then a count where it shares them."""
    places = [str(inverter.bus).strip() for inverter in inverters]
    per_bus = Counter(place.partition(".")[0] for place in places)
    names, uses = [], Counter[str]()
    for inverter, place in zip(inverters, places, strict=True):
        bus = place.partition(".")[0]
        name = str(inverter.name or f"PV{bus if per_bus[bus] == 1 else place}")
        uses[name] += 1
        names.append(name if uses[name] == 1 or inverter.name else f"{name}_{uses[name]}")
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} inverters are named {name!r}. Give each its own name.")
    return names


def find_bus(name: object, nodes: Nodes) -> str:
    """Return OpenDSS's spelling of a bus that a user named, if it exists and is live."""
    bus = str(name).strip().lower()
    if bus not in nodes.by_bus:
        raise FeederError(validation.unknown("bus", str(name), nodes.by_bus))
    if not nodes.phases(bus):
        raise FeederError(f"Bus {bus!r} is dead: no closed path joins it to the source.")
    return bus


def _chosen_phases(bus: str, conductors: list[str], nodes: Nodes) -> list[int]:
    phases = [str(conductor) for conductor in nodes.phases(bus)]
    returns = {"0", *(str(conductor) for conductor in nodes.by_bus[bus] if conductor > 3)}
    if len(conductors) > 1 and conductors[-1] in returns:  # "7331.1.4" names its neutral too
        conductors = conductors[:-1]
    for conductor in conductors:
        if conductor not in phases:
            raise FeederError(
                f"Bus {bus!r} has no phase {conductor}. Its phases are {', '.join(phases)}."
            )
    return [int(conductor) for conductor in dict.fromkeys(conductors or phases)]


def _connect(
    bus: str, phases: list[int], nodes: Nodes, network: Any
) -> tuple[tuple[int, int], ...]:
    """Join the phases to the neutral, or else to ground, or else to each other."""
    at = {GROUND: GROUND, **nodes.by_bus[bus]}
    phase_nodes = [at[phase] for phase in phases]
    is_split_phase = len(phases) == 2 and abs(nodes.v_pu[phase_nodes].sum()) < 0.3
    neutrals = [conductor for conductor in at if conductor > 3]
    for common in () if is_split_phase else (*neutrals, GROUND):
        if _carries_return_current(phase_nodes, at[common], network):
            return tuple((phase, common) for phase in phases)
    if len(phases) == 1:
        raise FeederError(
            f"Bus {bus!r} is ungrounded, so an inverter there needs two phases or three."
        )
    return tuple(itertools.pairwise(phases if len(phases) == 2 else [*phases, phases[0]]))


def _carries_return_current(phases: list[int], common: int, network: Any) -> bool:
    """Whether conductors, and not just stray capacitance, lead from `common` to the phases."""
    current = np.zeros(network.shape[0], complex)
    current[phases] = 1 / len(phases)
    current[common] = 0 if common == GROUND else -1
    impedance = current @ network.solve(current)  # per kVA
    return bool(abs(impedance) < 0.5 and impedance.imag > -impedance.real)


def plant_branches(plants: Sequence[Plant], nodes: Nodes) -> Branches:
    """Return the plants as branches that together inject 1 kW and 1 kvar for each plant."""
    return np.array(
        [
            (index, pair, 1.0, *[-1 / len(plant.branches)] * 2, LoadModel.GENERATOR, _LIMITS, 0, 0)
            for index, plant in enumerate(plants)
            for pair in plant.node_pairs(nodes)
        ],
        BRANCH,
    )


def add_plants(dss: Context, plants: Sequence[Plant], nodes: Nodes) -> None:
    """Add an idle generator for each of the plants' branches, after the file's own generators."""
    for index, plant in enumerate(plants):
        kv = nodes.base_v[plant.phases(nodes)[0]] / 1e3
        for a, b in plant.branches:
            place = quote(f"{plant.bus}.{a}.{b}")
            dss.Text.Command(
                f"New Generator.gridgym_{index}_{a}_{b} phases=1 bus1={place} "
                f"kV={kv} kW=0 kvar=0 status=fixed vminpu={_LIMITS[1]} vmaxpu={_LIMITS[2]}"
            )
