"""TGOV1: a steam turbine with a reheater."""

from gridgym.dynamics.diagram.blocks import lag, lead_lag, require_positive, starting_at
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def tgov1(
    unit: Unit, r: float, t1: float, vmax: float, vmin: float, t2: float, t3: float, dt: float
) -> Signal:
    require_positive(R=r)
    valve = lag(starting_at(unit.torque, -unit.slip / r), t1, Limits(vmin, vmax, "VMIN and VMAX"))
    return lead_lag(valve, t2, t3) - dt * unit.slip
