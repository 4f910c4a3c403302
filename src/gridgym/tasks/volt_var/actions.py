"""The groups of devices that an agent can hold: the name and the place of each action."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gridgym.feeder.errors import FeederError
from gridgym.feeder.model import Feeder

_NO_INVERTERS = "PVSystem to control. List some inverters: inverters=[{'bus': ..., 'kw': ...}]"
_LACKING = {
    "vars": _NO_INVERTERS,
    "curtailment": _NO_INVERTERS,
    "batteries": "Storage. List some batteries: batteries=[{'bus': ..., 'kw': ..., 'kwh': ...}]",
    "taps": "regulator, that is no transformer with a RegControl. Leave 'taps' out of actions",
    "capacitors": "capacitor to switch. Leave 'capacitors' out of actions",
}


class Device(NamedTuple):
    """Something on the feeder. `nodes` are those of its bus at which it measures the voltage."""

    kind: str
    name: str
    bus: str
    nodes: tuple[int, ...]


def devices_of(feeder: Feeder) -> dict[str, list[Device]]:
    """Return the inverters, batteries, regulators and capacitors, in the order of a solution."""
    grid, nodes = feeder.grid, feeder.nodes
    found = {
        kind: [Device(kind, unit.name, unit.bus, sum(unit.node_pairs(nodes), ())) for unit in units]
        for kind, units in (("inverter", feeder.inverters), ("battery", feeder.own_batteries))
    }
    taps = [regulator.transformer for regulator in grid.regulators]
    for kind, owner, names, terminal in (
        ("regulator", "transformer", taps, 1),
        ("capacitor", "capacitor", [bank.name for bank in grid.banks], 0),
    ):
        ends = [grid.elements[f"{owner}.{name}"].nodes[terminal].tolist() for name in names]
        found[kind] = [
            Device(kind, name, nodes.bus(max(at)), tuple(at))
            for name, at in zip(names, ends, strict=True)
        ]
    return found


def held_devices(feeder: Feeder, groups: Sequence[str]) -> dict[str, dict[str, Device]]:
    """Return each group's devices, by the name of their action."""
    found = devices_of(feeder)
    banks = zip(found["capacitor"], feeder.grid.banks, strict=True)
    members = {
        "vars": ("{}", found["inverter"]),
        "curtailment": ("curtail[{}]", found["inverter"]),
        "batteries": ("battery[{}]", found["battery"][: feeder.battery_count]),
        "taps": ("tap[{}]", found["regulator"]),
        "capacitors": ("capacitor[{}]", [device for device, bank in banks if bank.is_orderly]),
    }
    names = [
        members[group][0].format(device.name) for group in groups for device in members[group][1]
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise FeederError(f"{count} actions would be called {name!r}. Rename a device.")
    return {
        group: {members[group][0].format(device.name): device for device in members[group][1]}
        for group in groups
    }


def steered_positions(feeder: Feeder, groups: Sequence[str]) -> frozenset[int]:
    """Return the grid's positions that these groups move."""
    taps, banks = len(feeder.grid.regulators), feeder.grid.banks
    switched = [taps + index for index, bank in enumerate(banks) if bank.is_orderly]
    return frozenset([*range(taps * ("taps" in groups)), *switched * ("capacitors" in groups)])


def require_devices(held: dict[str, dict[str, Device]]) -> None:
    """Refuse a group that has nothing to move."""
    for group, devices in held.items():
        if not devices:
            raise FeederError(f"The feeder has no {_LACKING[group]}.")
