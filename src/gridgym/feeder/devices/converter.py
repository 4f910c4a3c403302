"""An inverter's limits, as OpenDSS applies them to a PVSystem and to Storage."""

from typing import Any

import numpy as np

from gridgym.core.compiled import inline
from gridgym.feeder.equipment import Priority


@inline
def var_share(converter: Any, kw: float) -> float:
    """Return the share of its var limits that an inverter has at this real power."""
    if abs(kw) < converter.no_vars_below_kw:
        return 0.0
    return abs(kw) / converter.full_vars_from_kw if abs(kw) < converter.full_vars_from_kw else 1.0


@inline
def var_limits(converter: Any, share: float) -> tuple[float, float]:
    """Return the least and the most kvar that the settings allow, whatever the rating leaves."""
    if share == 0:
        return 0.0, 0.0
    return -share * converter.most_absorbed_kvar, share * converter.most_kvar


@inline
def room(kva: float, used: float) -> float:
    """Return what a rating leaves for kvar beside these kW, or the other way round."""
    return float(np.sqrt(max(0.0, kva * kva - used * used)))


@inline
def own_output(converter: Any, kw: float, share: float) -> tuple[float, float]:
    """Return the kW and kvar of an inverter that is left alone, given the kW on offer."""
    kva, wanted = converter.kva, converter.kvar + converter.kvar_per_kw * kw
    if wanted == 0 or share == 0:
        return min(kva, max(-kva, kw)), 0.0
    low, high = var_limits(converter, share)
    kvar = min(high, max(low, wanted))
    if share == 1 and converter.kvar_per_kw and abs(wanted) > min(high, -low):
        kvar = high if wanted > 0 else low  # OpenDSS tests both limits, whichever the direction
    if share == 1 and converter.priority == Priority.POWER_FACTOR:
        kw *= kvar / wanted

    apparent = np.sqrt(kw * kw + kvar * kvar)
    if apparent <= kva:
        return kw, kvar
    if converter.priority == Priority.POWER_FACTOR:
        return kw * kva / apparent, kvar * kva / apparent
    if converter.priority == Priority.WATTS:
        return min(kva, max(-kva, kw)), np.copysign(room(kva, kw), kvar)
    return np.copysign(room(kva, kvar), kw), min(kva, max(-kva, kvar))
