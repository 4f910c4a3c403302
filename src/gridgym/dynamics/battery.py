"""A battery behind a grid-following inverter, which locks on to its bus's voltage."""

import math
from typing import NamedTuple

from gridgym.dynamics.diagram.blocks import lag, washout
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.ports import Ports

RESPONSE_S, RAMP_S = 0.05, 0.25  # its lag, and the least time from nothing to full power

_LOCK_RAD_S, _LOCK_DAMPING = 15.0, 0.9
_VOLTAGE_LAG_S, _SLOPE_LAG_S = 0.05, 0.25
_LEAST_V_PU = 0.8  # below it the current is at its limit
_TAPER = 0.02  # the power falls away over the last so much of the charge


class Battery(NamedTuple):
    """Where a battery is, and its limits."""

    bus: int
    mw: float
    mwh: float


class BatterySignals(NamedTuple):
    power: Signal  # as a share of its rating, positive into the grid
    charge: Signal  # as a share of its energy
    deviation_hz: Signal  # of its bus's frequency
    slope_hz_s: Signal


def draw_battery(ports: Ports, battery: Battery, order: Signal, charged: Signal) -> BatterySignals:
    """Add a lossless battery that begins so `charged`, and follows an `order` from −1 to 1."""
    diagram, voltage = ports.diagram, ports.voltage(battery.bus)
    angle_rad, speed_rad_s = diagram.state(diagram.angle_rad(voltage)), diagram.state(0.0)
    locked = diagram.phasor(angle_rad)
    behind_rad = (voltage * locked.conjugate()).imag.kept()
    diagram.drive(speed_rad_s, _LOCK_RAD_S**2 * behind_rad)
    diagram.drive(angle_rad, speed_rad_s + 2 * _LOCK_DAMPING * _LOCK_RAD_S * behind_rad)

    charge, power = diagram.state(charged), diagram.state(0.0)
    # A small battery tapers sooner, or its lag and ramp would carry it past empty or full.
    full_power_s = 3600 * battery.mwh / battery.mw
    taper = max(_TAPER, (4 * RESPONSE_S + RAMP_S) / full_power_s)
    allowed = diagram.clip(order, (charge - 1) / taper, charge / taper)
    diagram.drive(power, diagram.clip((allowed - power) / RESPONSE_S, -1 / RAMP_S, 1 / RAMP_S))
    diagram.drive(charge, -power / full_power_s)

    v_pu = diagram.clip(lag(abs(voltage), _VOLTAGE_LAG_S), low=_LEAST_V_PU)
    ports.inject(battery.bus, battery.mw / ports.grid.base_mva * (power / v_pu) * locked)
    deviation_hz = speed_rad_s / (2 * math.pi)
    return BatterySignals(power, charge, deviation_hz, washout(deviation_hz, 1.0, _SLOPE_LAG_S))
