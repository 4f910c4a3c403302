"""What is reported of a Volt-VAR episode."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core.batch import Rollout


def measure(rollout: Rollout) -> dict[str, NDArray[Any]]:
    """Reduce each row's `info` over the steps that belong to its episode."""
    info, running = rollout.info, rollout.running
    solved = running & info["converged"]
    solved_steps = np.maximum(solved.sum(axis=0), 1)
    return {
        "violations": info["violations"].sum(axis=0, where=running),
        "cost": info["cost"].sum(axis=0, where=running),
        "loss_kw": info["loss_kw"].sum(axis=0, where=solved) / solved_steps,
        "v_min_pu": info["v_min_pu"].min(axis=0, where=running, initial=np.inf),
        "v_max_pu": info["v_max_pu"].max(axis=0, where=running, initial=0.0),
        "failed": (running & ~solved).any(axis=0),
    }
