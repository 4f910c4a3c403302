"""A case drawn as one block diagram."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes
from gridgym.dynamics.case import Case, Device
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.errors import CaseError
from gridgym.dynamics.models import EXCITER, GOVERNOR, MACHINE, STABILISER, catalogue
from gridgym.dynamics.models.unit import Unit
from gridgym.dynamics.ports import Ports
from gridgym.dynamics.powerflow import PowerFlow


class System:
    """Every unit of a case, in a diagram that a task may add to.

    Args:
        case: What to draw.
        driven: The names of the units whose exciters take a signal from outside.

    Attributes:
        signals: Those signals by the unit's name, in per unit of voltage: unknowns to close or set.
        healthy: 0 while a fault is on, and otherwise 1.
        owners: For each unit, its machine's record and the registers of its states.
    """

    def __init__(self, case: Case, driven: Collection[str] = ()) -> None:
        self.case, self.ports = case, Ports(case.grid, case.flow)
        self.diagram = self.ports.diagram
        self.healthy = self.diagram.setting(1.0)
        self.signals: dict[str, Signal] = {name: self.diagram.unknown(0.0) for name in driven}
        self.units = [Unit(generator, self.ports) for generator in case.grid.generators]
        self.owners: list[tuple[Device, list[int]]] = []
        for unit, devices in zip(self.units, case.devices, strict=True):
            before = len(self.diagram.rates)
            self._draw_unit(unit, devices)
            self.owners.append((devices[MACHINE], list(self.diagram.rates)[before:]))

    def _draw_unit(self, unit: Unit, devices: dict[str, Device]) -> None:
        diagram = self.diagram
        self._draw(unit, devices[MACHINE])
        has_field = hasattr(unit, "field")
        if (exciter := devices.get(EXCITER)) and not has_field:
            raise CaseError(
                f"{exciter.place}: {exciter.model} can do nothing, since {devices[MACHINE].model} "
                "has no field winding."
            )

        def output(role: str, start: Signal) -> Signal:
            return self._draw(unit, devices[role]) if role in devices else diagram.frozen(start)

        diagram.close(unit.torque, output(GOVERNOR, unit.torque))
        unit.stabilising += self.signals.get(unit.name, 0.0)
        if STABILISER in devices:
            unit.stabilising += self._draw(unit, devices[STABILISER])
        if has_field:
            diagram.close(unit.field, output(EXCITER, unit.field))

    def _draw(self, unit: Unit, device: Device) -> Any:
        self.diagram.owner = f"{device.place}: {device.model} of machine {unit.name}"
        try:
            return catalogue()[device.model].draw(unit, *device.parameters)
        except ValueError as error:
            raise CaseError(f"{self.diagram.owner}: {error}") from error

    @property
    def admittances_pu(self) -> Complexes:
        """What each unit puts between its bus and the ground, on the system's base."""
        return np.array([unit.share_of_base / unit.impedance_pu for unit in self.units])


def rest(case: Case, admittances_pu: Complexes, flow: PowerFlow) -> tuple[Complexes, Complexes]:
    """Return the admittance of each bus's load, and each unit's source current, in a power flow."""
    v_pu = flow.phasors_pu[[case.grid.index[unit.bus] for unit in case.grid.generators]]
    sources_pu = (flow.generation_pu / v_pu).conj() + admittances_pu * v_pu
    return flow.load_pu.conj() / flow.v_pu**2, sources_pu
