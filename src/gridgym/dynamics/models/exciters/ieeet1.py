"""IEEET1: the IEEE type 1 excitation system of 1968."""

from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.exciters.ieeex1 import ieeex1
from gridgym.dynamics.models.unit import Unit


def ieeet1(
    unit: Unit,
    tr: float,
    ka: float,
    ta: float,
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
    """It is IEEEX1 without the lead and lag."""
    return ieeex1(
        unit, tr, ka, ta, 0.0, 0.0, vrmax, vrmin, ke, te, kf, tf, switch, e1, se1, e2, se2
    )
