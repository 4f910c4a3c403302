"""What `gridgym.evaluate` reports of each frequency episode, beside its return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core.batch import Rollout
from gridgym.dynamics.security import FREQUENCY_BAND

ROCOF_WINDOW_S = 0.5


def measure(rollout: Rollout) -> dict[str, NDArray[Any]]:
    """Summarise episodes that ran side by side, by the frequency of their centre of inertia.

    Returns:
        For each row: `secure`; `above_shedding`, if it also never fell below `shedding_hz`;
        `nadir_hz`, which is the bottom of the band for one that is not secure; `rocof_hz_s`, the
        steepest change over `ROCOF_WINDOW_S`; and `energy_mwh`, into and out of the batteries.
    """
    model, info, running = rollout.model, rollout.info, rollout.running
    secure = info["secure"].all(axis=0, where=running)
    nadir_hz = info["lowest_hz"].min(axis=0, where=running, initial=model.frequency_hz)
    nadir_hz = np.where(secure, nadir_hz, model.frequency_hz * (1 - FREQUENCY_BAND))
    window = max(1, round(ROCOF_WINDOW_S / model.dt_s))
    padded_hz = np.pad(
        info["frequency_hz"], ((window, 0), (0, 0)), constant_values=model.frequency_hz
    )
    slopes_hz_s = abs(padded_hz[window:] - padded_hz[:-window]) / (window * model.dt_s)
    return {
        "secure": secure,
        "above_shedding": nadir_hz >= model.shedding_hz,
        "nadir_hz": nadir_hz,
        "rocof_hz_s": slopes_hz_s.max(axis=0, where=running, initial=0.0),
        "energy_mwh": info["energy_mwh"].sum(axis=0, where=running),
    }
