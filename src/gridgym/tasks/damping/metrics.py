"""What `gridgym.evaluate` reports of each damping episode, beside its return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core.batch import Rollout
from gridgym.tasks.damping.model import SWING_UNIT_HZ
from gridgym.tasks.stability.model import WORST_RATE

SETTLED_HZ = 0.005


def measure(rollout: Rollout) -> dict[str, NDArray[Any]]:
    """Summarise episodes that ran side by side. One that is not secure gets the worst of each.

    Returns:
        For each row: `secure`; `settling_time_s`, from the onset until the swing stays below
        `SETTLED_HZ`, or to the end; `swing_hz_s`, the swing's integral; and `control_effort`, that
        of the actions' mean magnitude.
    """
    model, running, swing_hz = rollout.model, rollout.running, rollout.info["swing_hz"]
    secure = rollout.info["secure"].all(axis=0, where=running)
    times_s = model.dt_s * np.arange(1, len(running) + 1)[:, None]
    settled_s = np.where(running & (swing_hz > SETTLED_HZ), times_s, 0.0).max(axis=0)
    settling_s = (settled_s - rollout.parameters["onset_s"]).clip(min=0.0)
    swing_hz_s = model.dt_s * swing_hz.sum(axis=0, where=running)
    effort_s = model.dt_s * abs(rollout.actions).mean(axis=-1, dtype=float).sum(0, where=running)
    return {
        "secure": secure,
        "settling_time_s": np.where(secure, settling_s, model.duration_s),
        "swing_hz_s": np.where(secure, swing_hz_s, WORST_RATE * SWING_UNIT_HZ * model.duration_s),
        "control_effort": np.where(secure, effort_s, model.duration_s),
    }
