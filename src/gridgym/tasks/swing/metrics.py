"""What `gridgym.evaluate` reports of each fault episode, beside its return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core.batch import Rollout
from gridgym.tasks.swing.model import ANGLE_LIMIT_RAD, SwingModel

SETTLED_DISTANCE = 0.02
"""The ‖s − s_eq‖ / √machines within which the machines count as settled."""


def measure(rollout: Rollout) -> dict[str, NDArray[Any]]:
    """Summarise episodes that ran side by side. One that lost step gets the worst of each figure.

    Returns:
        For each row: `in_step`; `settling_time_s`, from the onset until the state stays within
        `SETTLED_DISTANCE` of the equilibrium after the fault, or to the episode's end if it never
        does; `final_angle_error_rad`, the largest of any machine; and `control_effort`, the
        integral of |P_m − P_m0| / P_m0 in seconds, averaged over the machines.
    """
    model: SwingModel = rollout.model
    info, running = rollout.info, rollout.running
    n, steps = len(model.machine_names), running.sum(axis=0)
    in_step = np.where(running, info["cost"], 0.0).sum(axis=0) == 0
    rest = model.operating_point(rollout.parameters)
    errors = model.latest(rollout.observations[1:]).copy()
    errors[..., :n] -= rest.angle_after_rad - rest.angle_rad

    times_s = model.dt_s * np.arange(1, len(running) + 1)[:, None]
    unsettled = running & (np.linalg.norm(errors, axis=-1) > SETTLED_DISTANCE * np.sqrt(n))
    settled_s = np.where(unsettled, times_s + model.dt_s, 0.0).max(axis=0)
    settling_s = (np.minimum(settled_s, steps * model.dt_s) - model.fault_onset_s).clip(min=0.0)

    final_error = abs(errors[steps - 1, np.arange(len(steps)), :n]).max(axis=-1)
    moves = abs(model.mechanical_power(rollout.actions) / model.p_m_pu - 1.0).mean(axis=-1)
    effort = model.dt_s * np.where(running, moves, 0.0)[model.first_control_step :].sum(axis=0)

    duration_s = model.horizon * model.dt_s
    return {
        "in_step": in_step,
        "settling_time_s": np.where(in_step, settling_s, duration_s),
        "final_angle_error_rad": np.where(in_step, final_error, ANGLE_LIMIT_RAD),
        "control_effort": np.where(in_step, effort, duration_s),
    }
