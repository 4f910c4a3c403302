"""Where a diagram meets the network."""

from gridgym.dynamics.diagram.diagram import Diagram
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.grid import Grid
from gridgym.dynamics.powerflow import PowerFlow


class Ports:
    """The currents that a diagram feeds into buses, and the voltages that it reads from them.

    Attributes:
        sources, taps: Each as a bus's index, and the registers of the real and imaginary parts.
    """

    def __init__(self, grid: Grid, flow: PowerFlow) -> None:
        self.grid, self._flow, self.diagram = grid, flow, Diagram()
        self.sources: list[tuple[int, int, int]] = []
        self.taps: list[tuple[int, int, int]] = []
        self._voltages: dict[int, Signal] = {}

    def inject(self, bus: int, current_pu: Signal) -> None:
        """Feed a current, on the system's base, into a bus."""
        self.sources.append(self._port(bus, current_pu))

    def voltage(self, bus: int) -> Signal:
        """Return the phasor of a bus."""
        if bus not in self._voltages:
            self._voltages[bus] = self.diagram.setting() + 1j * self.diagram.setting()
            self.taps.append(self._port(bus, self._voltages[bus]))
        return self._voltages[bus]

    def angle_rad(self, bus: int) -> float:
        """Return a bus's angle in the nominal power flow."""
        return float(self._flow.angle_rad[self._index(bus)])

    def _port(self, bus: int, phasor: Signal) -> tuple[int, int, int]:
        register = self.diagram.register
        return self._index(bus), register(phasor.real), register(phasor.imag)

    def _index(self, bus: int) -> int:
        if bus not in self.grid.index:
            raise ValueError(f"There is no bus {bus} in service.")
        return self.grid.index[bus]
