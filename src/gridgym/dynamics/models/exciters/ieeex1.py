"""IEEEX1: the IEEE type DC1 excitation system, with a commutator exciter."""

from gridgym.dynamics.diagram.blocks import (
    lag,
    lead_lag,
    require_positive,
    saturation,
    starting_at,
    washout,
)
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal, Value
from gridgym.dynamics.models.unit import Unit

_NO_LIMIT_PU = 999.0


def ieeex1(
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
    *,
    supply: Value = 1.0,
) -> Signal:
    """The regulator's limits scale with `supply`.

    As in PSS/E, KE = 0 stands for a self-excited machine trimmed so that the regulator starts at
    zero, and VRMAX = 0 for the limit that just holds the upper point of the saturation curve.
    """
    require_positive(KA=ka, TE=te)
    diagram, curve = unit.diagram, ((e1, se1), (e2, se2))
    field = diagram.state(start=unit.field)
    excess = saturation(field, *curve)
    drawn = (ke or diagram.frozen(-excess / field)) * field + excess
    if vrmax == 0:
        ceiling, its_saturation = max(curve)
        vrmax = (max(ke, 0.0) + its_saturation) * ceiling or _NO_LIMIT_PU
        vrmin = -vrmax

    error = starting_at(drawn / ka, unit.voltage_error(tr) - washout(field, kf, tf))
    limits = Limits(vrmin * supply, vrmax * supply, "VRMIN and VRMAX")
    regulator = lag(ka * lead_lag(error, tc, tb), ta, limits)
    diagram.drive(field, (regulator - drawn) / te)
    return field
