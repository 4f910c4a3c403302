"""IEESGO: the IEEE standard governor of 1973."""

from gridgym.dynamics.diagram.blocks import lag, lead_lag, limit, starting_at
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def ieesgo(
    unit: Unit,
    t1: float,
    t2: float,
    t3: float,
    t4: float,
    t5: float,
    t6: float,
    k1: float,
    k2: float,
    k3: float,
    pmax: float,
    pmin: float,
) -> Signal:
    shorter_s, longer_s = sorted((t1, t3))  # the lead needs a lag, and either will do
    demand = starting_at(unit.torque, -k1 * lead_lag(lag(unit.slip, shorter_s), t2, longer_s))
    high = lag(limit(demand, Limits(pmin, pmax, "PMIN and PMAX")), t4)
    intermediate = lag(k2 * high, t5)
    return (1 - k2) * high + (1 - k3) * intermediate + lag(k3 * intermediate, t6)
