"""Connecting the inverters that a user lists."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gridgym.core import validation
from gridgym.feeder.equipment import Converter, Plant
from gridgym.feeder.errors import FeederError
from gridgym.feeder.network import LAST_PHASE, Nodes
from gridgym.feeder.services import Services, ring

_DEFAULT_KVA_PER_KW = 1.2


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


def place_inverters(inverters: Sequence[Inverter], nodes: Nodes, services: Services) -> list[Plant]:
    """Connect each inverter to its bus in the way that the bus allows."""
    return [
        Plant(
            **_connection(inverter.bus, nodes, services),
            name=name,
            kw=float(inverter.kw or 0),
            most_kw=float(inverter.kw or 0),
            converter=Converter(float(inverter.kva or 0)),
        )
        for inverter, name in zip(inverters, _names(inverters), strict=True)
    ]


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


def find_bus(name: object, nodes: Nodes, services: Services) -> str:
    """Return OpenDSS's spelling of a bus that a user named, if it exists and is live."""
    bus = str(name).strip().lower()
    if bus not in nodes.by_bus:
        raise FeederError(validation.unknown("bus", str(name), nodes.by_bus))
    if not services.phases(bus):
        raise FeederError(f"Bus {bus!r} is dead: no closed path joins it to the source.")
    return bus


def _chosen_phases(bus: str, conductors: list[str], nodes: Nodes, services: Services) -> list[int]:
    phases = [str(conductor) for conductor in services.phases(bus)]
    returns = {"0", *(str(conductor) for conductor in nodes.by_bus[bus] if conductor > LAST_PHASE)}
    if len(conductors) > 1 and conductors[-1] in returns:  # "7331.1.4" names its neutral too
        conductors = conductors[:-1]
    for conductor in conductors:
        if conductor not in phases:
            raise FeederError(
                f"Bus {bus!r} has no phase {conductor}. Its phases are {', '.join(phases)}."
            )
    return [int(conductor) for conductor in dict.fromkeys(conductors or phases)]


def _connection(place: str, nodes: Nodes, services: Services) -> dict[str, Any]:
    """Join the phases to the neutral, or else to ground, or else to each other."""
    label, *conductors = str(place).strip().split(".")
    bus = find_bus(label, nodes, services)
    phases, common = _chosen_phases(bus, conductors, nodes, services), services.common(bus)
    if common is not None and not services.is_split_phase(bus, phases):
        branches = [(phase, common) for phase in phases]
    elif len(phases) > 1:
        branches = ring(phases)
    else:
        raise FeederError(
            f"Bus {bus!r} is ungrounded, so a device there needs two phases or three."
        )
    at = nodes.by_bus[bus]
    rated_v = nodes.base_v[at[phases[0]]] * (1.0 if branches[0][1] == common else 3**0.5)
    return {"bus": bus, "branches": tuple(branches), "rated_v": float(rated_v)}
