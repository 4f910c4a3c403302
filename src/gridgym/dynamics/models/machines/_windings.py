"""What round and salient rotors share. A 1 in a name means transient, and a 2 subtransient."""

from typing import NamedTuple

from gridgym.dynamics.diagram.blocks import lag
from gridgym.dynamics.diagram.signals import Signal


class Axis(NamedTuple):
    """The two windings of one axis of the rotor."""

    transient: Signal  # E', which the caller drives
    flux: Signal  # ψ''
    excitation: Signal  # the current that E' takes without saturation, as a voltage


def two_windings(
    start: Signal, current: Signal, x: float, x1: float, x2: float, xl: float, damper_s: float
) -> Axis:
    """Return an axis whose flux begins at `start`. A positive `current` weakens it."""
    transient = start.diagram.state(start + (x1 - x2) * current)
    damper = lag(transient - (x1 - xl) * current, damper_s)
    share = (x2 - xl) / (x1 - xl)
    damper_current = (x1 - x2) / (x1 - xl) ** 2 * (transient - damper)
    return Axis(
        transient,
        flux=(share * transient + (1 - share) * damper).kept(),
        excitation=transient + (x - x1) * (share * current + damper_current),
    )


def require_falling(axis: str, x: float, x1: float, x2: float, xl: float) -> None:
    """Refuse reactances that no machine has."""
    if not (x >= x1 >= x2 > 0 and x1 > xl >= 0):
        raise ValueError(
            f"The reactances must fall from X{axis} through X'{axis} to X''{axis}, with Xl below "
            f"X'{axis}, but they are {x:g}, {x1:g}, {x2:g} and {xl:g}."
        )
