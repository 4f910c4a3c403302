"""GAST: a gas turbine, whose exhaust temperature limits its fuel."""

import math

from gridgym.dynamics.diagram.blocks import (
    lag,
    limit,
    require_positive,
    starting_at,
)
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def gast(
    unit: Unit,
    r: float,
    t1: float,
    t2: float,
    t3: float,
    at: float,
    kt: float,
    vmax: float,
    vmin: float,
    dturb: float,
) -> Signal:
    require_positive(R=r, T3=t3)
    diagram = unit.diagram
    exhaust = diagram.state(start=unit.torque)
    allowed = Limits(-math.inf, at + kt * (at - exhaust), "the load limit that AT and KT give")
    demand = limit(starting_at(unit.torque, -unit.slip / r), allowed)
    fuel = lag(lag(demand, t1, Limits(vmin, vmax, "VMIN and VMAX")), t2)
    diagram.drive(exhaust, (fuel - exhaust) / t3)
    return fuel - dturb * unit.slip
