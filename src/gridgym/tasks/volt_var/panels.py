"""The devices' quantities that a frame or a plot shows."""

from typing import NamedTuple

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.tasks.volt_var.diagram import shown_kinds
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.observables import describe


class Panel(NamedTuple):
    """An array of the solution, with the name and the range of each of its columns."""

    title: str
    field: str
    devices: str  # in the plural
    names: tuple[str, ...]
    low: Floats
    high: Floats


def panels_of(model: VoltVarModel) -> list[Panel]:
    """Return a panel for each thing that can change during an episode."""
    panels, names = [], model.columns["inverter_kvar"]
    if names:
        panels.append(
            Panel("Injected kvar", "inverter_kvar", "inverters", names, -model.kva, model.kva)
        )
    if "curtailment" in model.layout.driven:
        panels.append(
            Panel("Curtailed kW", "curtailed_kw", "inverters", names, 0 * model.kw, model.kw)
        )
    kinds = {
        "battery": ("State of charge", "soc", "batteries"),
        "regulator": ("Tap", "tap", "regulators"),
        "capacitor": ("Capacitor steps", "capacitor_steps", "capacitors"),
    }
    for title, field, devices in map(kinds.__getitem__, shown_kinds(model)):
        term, names = describe(field, model), model.columns[field]
        low, high = (
            np.broadcast_to(bound, len(names)).astype(float) for bound in (term.low, term.high)
        )
        panels.append(Panel(title, field, devices, names, low, high))
    return panels
