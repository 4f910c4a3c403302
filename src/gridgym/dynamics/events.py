"""The events that `simulate` takes, checked and turned into switchings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core import validation
from gridgym.dynamics.grid import Grid
from gridgym.dynamics.integrator import SWITCHING
from gridgym.dynamics.plant import Plant

# The keys that each kind needs, and those that it may have.
_KEYS = {
    "fault": (("bus", "duration_s"), ()),
    "line_trip": (("buses",), ("circuit",)),
    "generator_trip": (("bus",), ("id",)),
    "load_step": (("bus", "conductance_pu"), ()),
}


def read_events(plant: Plant, events: Sequence[Mapping[str, Any]]) -> NDArray[Any]:
    """Return the switchings of a list of events."""
    if not isinstance(events, list | tuple) or not all(isinstance(e, Mapping) for e in events):
        raise TypeError(f"events must be a list of dicts, not {events!r}.")
    switchings, opened = [], set[tuple[str, int]]()
    for number, event in enumerate(events):
        try:
            kind = _checked_kind(event)
            at_s = validation.number("at_s", event["at_s"], at_least=0)
            for switching in _switchings(plant, kind, event, opened):
                switching["from_s"] = at_s
                switching["until_s"] += at_s
                switchings.append(switching)
        except (TypeError, ValueError) as error:
            raise type(error)(f"events[{number}]: {error}") from None
    return np.array(switchings, SWITCHING)


def _checked_kind(event: Mapping[str, Any]) -> str:
    kind = validation.choice("kind", event.get("kind"), _KEYS)
    needed, optional = _KEYS[kind]
    for key in event:
        validation.choice(f"key of a {kind}", key, ("kind", "at_s", *needed, *optional))
    if missing := [key for key in ("at_s", *needed) if key not in event]:
        raise ValueError(f"A {kind} needs {' and '.join(missing)}.")
    return kind


def _switchings(
    plant: Plant, kind: str, event: Mapping[str, Any], opened: set[tuple[str, int]]
) -> list[NDArray[Any]]:
    grid = plant.case.grid
    if kind == "fault":
        fault = plant.fault(bus_index(grid, event["bus"]))
        fault["until_s"] = validation.number("duration_s", event["duration_s"], at_least=0)
        return [fault]
    if kind == "load_step":
        conductance_pu = validation.number("conductance_pu", event["conductance_pu"])
        return [plant.conductance(bus_index(grid, event["bus"]), conductance_pu)]

    trip: Callable[[int], NDArray[Any]]
    if kind == "line_trip":
        trip, indices = plant.branch_trip, _branches(grid, event["buses"], event.get("circuit"))
    else:
        bus_index(grid, event["bus"])
        ids = {k: g.id for k, g in enumerate(grid.generators) if g.bus == event["bus"]}
        what = f"generator at bus {event['bus']}"
        trip, indices = plant.unit_trip, _chosen(what, ids, "id", event.get("id"))
    if (kind, indices[0]) in opened:
        raise ValueError("An earlier event in the list trips the same equipment.")
    opened.add((kind, indices[0]))
    return [trip(index) for index in indices]


def bus_index(grid: Grid, bus: object) -> int:
    """Return where a user's bus lies in the grid."""
    if (number := validation.integer("bus", bus, at_least=1)) not in grid.index:
        raise ValueError(f"There is no bus {number} in service.")
    return grid.index[number]


def _branches(grid: Grid, buses: object, circuit: object) -> list[int]:
    if not isinstance(buses, list | tuple) or len(buses) not in (2, 3):
        raise TypeError(f"buses must list the buses at a branch's ends, not {buses!r}.")
    for bus in buses:
        bus_index(grid, bus)
    circuits = {k: b.circuit for k, b in enumerate(grid.branches) if {*b.buses} == {*buses}}
    return _chosen(f"branch between buses {list(buses)}", circuits, "circuit", circuit)


def _chosen(what: str, labels: Mapping[int, str], key: str, wanted: object) -> list[int]:
    """Return the indices with the label `wanted`, which may be None if they all have the same."""
    known = sorted(set(labels.values()))
    if not known:
        raise ValueError(f"There is no {what} in service.")
    if wanted is None and len(known) > 1:
        raise ValueError(f"There is more than one {what}. Give its {key}: {', '.join(known)}.")
    label = known[0] if wanted is None else str(wanted).strip().upper()
    validation.choice(f"{key} of the {what}", label, known)
    return [index for index, own in labels.items() if own == label]
