"""What a generating unit's models are wired to. Its signals are per unit on its own base."""

import cmath
import math
from collections.abc import Callable

from gridgym.dynamics.diagram.blocks import lag
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.grid import Generator
from gridgym.dynamics.ports import Ports


class Unit:
    """One machine with its controls.

    A machine model calls `connect` and `turn`, and sets `field` and `field_current` if it has a
    field winding. An exciter returns the field voltage, a governor the torque, and a stabiliser
    its signal. Until they have, `field` and `torque` serve as the values to start from.
    """

    impedance_pu: complex  # from the internal voltage to the bus
    source: Signal  # the internal voltage over that impedance
    emf: Signal  # the internal voltage
    current: Signal
    terminal: Signal  # its voltage, as a phasor
    v_pu: Signal

    inertia_s: float
    damping_pu: float
    angle_rad: Signal
    slip: Signal  # the speed, less 1
    air_gap: Signal  # the electrical torque
    torque: Signal

    field: Signal
    field_current: Signal

    def __init__(self, generator: Generator, ports: Ports) -> None:
        self.generator, self.ports, self.diagram = generator, ports, ports.diagram
        self.name, self.share_of_base = generator.name, generator.base_mva / ports.grid.base_mva
        self.connected = self.diagram.setting(1.0)
        self.inertia_factor = self.diagram.setting(1.0)
        self.stabilising = self.diagram.signal(0.0)

    def connect(self, impedance_pu: complex) -> None:
        """Put an internal voltage behind an impedance. At the start, the power flow gives it."""
        diagram, generator = self.diagram, self.generator
        self.impedance_pu = impedance_pu + generator.step_up_pu
        self.source = diagram.unknown(None) + 1j * diagram.unknown(None)
        self.emf = self.source * (self.impedance_pu / self.share_of_base)
        self.ports.inject(generator.bus, self.source)
        bus = self.ports.voltage(generator.bus)
        self.current = (self.source / self.share_of_base - bus / self.impedance_pu).kept()
        self.terminal = bus + generator.step_up_pu * self.current
        self.v_pu = abs(self.terminal)

    def turn(
        self, inertia_s: float, damping_pu: float, q_axis: Signal
    ) -> Callable[[Signal], Signal]:
        """Add a rotor whose q axis starts along a phasor. Return what turns phasors into d + jq.

        The swing is in torque, and the stator has no term in the speed. H = 0 never moves.
        """
        diagram = self.diagram
        if inertia_s < 0:
            raise ValueError(f"H cannot be negative, but is {inertia_s:g}.")
        self.inertia_s, self.damping_pu = inertia_s, damping_pu
        near_rad = self.ports.angle_rad(self.generator.bus)  # so that no angle wraps
        start_rad = near_rad + diagram.angle_rad(q_axis * cmath.rect(1, -near_rad))
        self.angle_rad, self.slip = diagram.state(start_rad), diagram.state(0.0)
        self.air_gap = (self.connected * (self.emf * self.current.conjugate()).real).kept()
        self.torque = diagram.unknown(start=self.air_gap)
        self._d_axis = -1j * diagram.phasor(self.angle_rad)
        if inertia_s:
            surplus = self.torque - self.air_gap - damping_pu * self.slip
            lightness = self.connected * diagram.frozen(1 / self.inertia_factor)
            diagram.drive(self.slip, lightness * surplus / (2 * inertia_s))
            base_rad_s = 2 * math.pi * self.ports.grid.frequency_hz
            diagram.drive(self.angle_rad, base_rad_s * self.connected * self.slip)
        return lambda phasor: (phasor * self._d_axis.conjugate()).kept()

    def generate(self, emf_dq: Signal) -> None:
        """Give the internal voltage, as d + jq."""
        source = self.connected * (emf_dq * (self.share_of_base / self.impedance_pu)) * self._d_axis
        self.diagram.close(self.source.real, source.real)
        self.diagram.close(self.source.imag, source.imag)

    def voltage_error(self, sensing_s: float) -> Signal:
        """What an exciter regulates, before its reference is added."""
        return self.stabilising - lag(self.v_pu, sensing_s)
