"""Reading customers' voltages off a block's solution."""

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats, Indices
from gridgym.core.compiled import inline
from gridgym.core.lane_math import magnitude
from gridgym.core.lanes import Lanes, load
from gridgym.feeder.services import Voltmeters

_VOLTMETER = np.dtype([("slots", np.uint32, 2), ("scale", float)])


def tabulate(voltmeters: Voltmeters, slots: Indices) -> NDArray[np.void]:
    """Return the table that `read` takes, for an engine with these slots."""
    table = np.zeros(len(voltmeters.scales), _VOLTMETER)
    table["slots"], table["scale"] = slots[voltmeters.nodes], voltmeters.scales
    return table


@inline
def read(table: NDArray[np.void], index: int, v_pu: Floats) -> Lanes:
    """Return one voltage, in pu."""
    meter = table[index]
    return meter.scale * magnitude(load(v_pu, meter.slots[0]) - load(v_pu, meter.slots[1]))
