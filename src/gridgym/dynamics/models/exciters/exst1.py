"""EXST1: a static exciter, fed from the machine's own terminals."""

from gridgym.dynamics.diagram.blocks import (
    lag,
    lead_lag,
    limit,
    require_positive,
    starting_at,
    washout,
)
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def exst1(
    unit: Unit,
    tr: float,
    vimax: float,
    vimin: float,
    tc: float,
    tb: float,
    ka: float,
    ta: float,
    vrmax: float,
    vrmin: float,
    kc: float,
    kf: float,
    tf: float,
) -> Signal:
    require_positive(KA=ka)
    # Where TA is 0 the rate feedback is an algebraic loop, so the error is solved for.
    error = unit.diagram.unknown(start=unit.field / ka)
    regulator = lag(ka * lead_lag(error, tc, tb), ta)
    demand = starting_at(error, unit.voltage_error(tr)) - washout(regulator, kf, tf)
    unit.diagram.close(error, demand, Limits(vimin, vimax, "VIMIN and VIMAX"))
    drop = kc * unit.field_current
    ceiling = Limits(vrmin * unit.v_pu - drop, vrmax * unit.v_pu - drop, "VRMIN and VRMAX")
    return limit(regulator, ceiling)
