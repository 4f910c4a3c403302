"""EXDC2: the IEEE type DC2 excitation system."""

from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.exciters.ieeex1 import ieeex1
from gridgym.dynamics.models.unit import Unit


def exdc2(
    unit: Unit,
    tr: float,
    ka: float,
    ta: float,
    tb: float,
    tc: float,
    vrmax: float,
    vrmin: float,
    ke: float,
    te: float,
    kf: float,
    tf: float,
    switch: float,
    e1: float,
    se1: float,
    e2: float,
    se2: float,
) -> Signal:
    """It is IEEEX1 with a regulator that is fed from the machine's terminals."""
    regulator, exciter = (tr, ka, ta, tb, tc, vrmax, vrmin), (ke, te, kf, tf, switch)
    return ieeex1(unit, *regulator, *exciter, e1, se1, e2, se2, supply=unit.v_pu)
