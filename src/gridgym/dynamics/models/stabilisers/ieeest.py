"""IEEEST: a stabiliser of one input, with a filter, two leads and a washout."""

import math

from numpy.polynomial.polynomial import polymul

from gridgym.dynamics.diagram.blocks import (
    lag,
    lead_lag,
    limit,
    transfer,
    washout,
)
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit

_SENSING_S = 0.04  # the lag with which a bus's frequency, or its voltage's slope, is measured


def ieeest(
    unit: Unit,
    ics: float,
    ib: float,
    a1: float,
    a2: float,
    a3: float,
    a4: float,
    a5: float,
    a6: float,
    t1: float,
    t2: float,
    t3: float,
    t4: float,
    t5: float,
    t6: float,
    ks: float,
    lsmax: float,
    lsmin: float,
    vcu: float,
    vcl: float,
) -> Signal:
    """T5 = 0 turns the washout into a lag. VCU or VCL = 0 turns that cut-off off."""
    poles = polymul((1, a1, a2), (1, a3, a4)).tolist()
    filtered = transfer(_input(unit, ics, int(ib) or unit.generator.bus), (1, a5, a6), poles)
    led = lead_lag(lead_lag(filtered, t1, t2), t3, t4)
    washed = washout(led, t5, t6) if t5 else lag(led, t6)
    output = limit(ks * washed, Limits(lsmin, lsmax))
    if vcu:
        output *= unit.diagram.is_positive(vcu - unit.v_pu)
    if vcl:
        output *= unit.diagram.is_positive(unit.v_pu - vcl)
    return output


def _input(unit: Unit, code: float, bus: int) -> Signal:
    match code:
        case 1:
            return unit.slip
        case 2:
            return _frequency_pu(unit.ports.voltage(bus), unit.ports.grid.frequency_hz)
        case 3:
            return unit.air_gap
        case 4:
            return unit.torque - unit.air_gap
        case 5:
            return abs(unit.ports.voltage(bus))
        case 6:
            return washout(abs(unit.ports.voltage(bus)), 1.0, _SENSING_S)
    raise ValueError(f"The input code ICS must be from 1 to 6, not {code:g}.")


def _frequency_pu(voltage: Signal, nominal_hz: float) -> Signal:
    """The rate of an angle that follows the voltage's."""
    diagram = voltage.diagram
    angle_rad = diagram.state(start=diagram.angle_rad(voltage))
    behind_rad = (voltage * diagram.phasor(-angle_rad)).imag / diagram.clip(abs(voltage), low=0.1)
    diagram.drive(angle_rad, behind_rad / _SENSING_S)
    return behind_rad / (_SENSING_S * 2 * math.pi * nominal_hz)
