"""SEXS: a simplified excitation system."""

from gridgym.dynamics.diagram.blocks import lag, lead_lag, require_positive, starting_at
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def sexs(
    unit: Unit, ta_tb: float, tb: float, k: float, te: float, emin: float, emax: float
) -> Signal:
    require_positive(K=k)
    error = starting_at(unit.field / k, unit.voltage_error(0.0))
    return lag(k * lead_lag(error, ta_tb * tb, tb), te, Limits(emin, emax, "EMIN and EMAX"))
