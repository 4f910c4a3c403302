"""Reading a circuit out of OpenDSS into arrays and records, which need OpenDSS no more."""

import warnings
from dataclasses import dataclass

from gridgym.feeder import contexts
from gridgym.feeder.access import elements, option
from gridgym.feeder.circuit import Built, Circuit
from gridgym.feeder.equipment import Battery, Control, Loads, Plant
from gridgym.feeder.errors import FeederWarning
from gridgym.feeder.network import Grid, Nodes
from gridgym.feeder.reading.bases import read_nodes
from gridgym.feeder.reading.controls import moved_positions, read_controls, reversed_regulators
from gridgym.feeder.reading.coverage import refuse_outages, uncovered_elements
from gridgym.feeder.reading.grid import read_grid
from gridgym.feeder.reading.loads import read_generators, read_loads
from gridgym.feeder.reading.shapes import CLOCKED_CLASSES, Shapes
from gridgym.feeder.reading.units import define_ones, read_batteries, read_plants


@dataclass(frozen=True, eq=False)
class Contents:
    """What a circuit holds. Its base case has the file's own load, settled controls and no sun."""

    circuit: Circuit
    nodes: Nodes
    grid: Grid
    loads: Loads
    generators: Loads
    plants: tuple[Plant, ...]
    batteries: tuple[Battery, ...]
    controls: tuple[Control, ...]  # those that the native engine can run
    control_names: tuple[str, ...]  # of all that act
    moved_positions: dict[str, int]  # by the control that moves each
    control_rounds: int
    uncovered: tuple[str, ...]  # what only OpenDSS can solve, controls aside
    shape_days: int  # the most that any shape has, but for those of loads and PV
    is_admittance: bool
    power_scale: float  # 3 in a positive-sequence model, whose one phase stands for all


class Reader:
    """Reads a circuit on being made, so that `Remote` can do that in another process."""

    def __init__(self, circuit: Circuit) -> None:
        with contexts.borrowed() as dss:
            built = Built(circuit, dss)
            if built.protection:
                refuse_outages(built, Shapes(built))
                built = Built(circuit, dss)
            self._contents = _read(built)

    def contents(self) -> Contents:
        return self._contents


def _read(built: Built) -> Contents:
    """Much is learnt by changing the circuit, so the order matters."""
    dss, shapes, in_reverse = built.dss, Shapes(built), reversed_regulators(built)
    if built.overruled:
        message = f"{', '.join(built.overruled)} will be off on the devices that the agent holds."
        warnings.warn(message, FeederWarning, stacklevel=2)
    uncovered = list(uncovered_elements(dss, shapes))
    followed = [shapes.followed() for _ in elements(dss, *CLOCKED_CLASSES)]
    shape_days = max(shapes.load_shape(name).p.days for name in followed)
    define_ones(dss)
    plants, batteries = read_plants(built, shapes), read_batteries(built, shapes)
    uncovered += [str(battery.element) for battery in batteries if battery.is_autonomous]
    built.solve()
    nodes = read_nodes(dss)
    grid = read_grid(built, nodes, shapes)
    controls = read_controls(built, nodes, grid, shapes, in_reverse)
    generators = read_generators(dss, nodes, shapes)
    loads = read_loads(dss, nodes, shapes)
    shapes.warn_of_unused()
    return Contents(
        built.circuit,
        nodes,
        grid,
        loads,
        generators,
        tuple(plants),
        tuple(batteries),
        tuple(controls),
        tuple(built.controls),
        moved_positions(built),
        built.rounds,
        tuple(uncovered),
        shape_days,
        built.is_admittance,
        power_scale=1.0 if option(dss, "CktModel") == "multiphase" else 3.0,
    )
