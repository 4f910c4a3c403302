"""What `gridgym.evaluate` reports of each fault episode, beside its return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core.batch import Rollout
from gridgym.tasks.swing.model import ANGLE_LIMIT_RAD, SwingModel

SETTLED_DISTANCE = 0.02
"""The ‖s − s_eq‖ / √machines within which the machines count as settled."""


def measure(rollout: Rollout) -> dict[str, NDArray[Any]]:
    """Summarise episodes that ran side by side.

    Returns:
        For each row: `secure`, if it stayed in step with its frequency in band throughout;
        `frequency_deviation_hz`, the furthest that any machine strayed; `in_step`;
        `settling_time_s`, from the onset until the state stays within `SETTLED_DISTANCE` of the
        equilibrium after the fault, or to the episode's end if it never does;
        `final_angle_error_rad`, the largest of any machine; and `control_effort`, the integral of
        |P_m − P_m0| / P_m0 in seconds, averaged over the machines. A row that is not secure gets
        the worst of the last three.
    """
    model: SwingModel = rollout.model
    info, running = rollout.info, rollout.running
    n, steps = len(model.machine_names), running.sum(axis=0)
    secure, in_step = (~info[key].any(axis=0, where=running) for key in ("cost", "out_of_step"))
    deviation_hz = abs(info["extreme_frequency_hz"] - model.frequency_hz)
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
        "secure": secure,
        "frequency_deviation_hz": deviation_hz.max(axis=0, where=running, initial=0.0),
        "in_step": in_step,
        "settling_time_s": np.where(secure, settling_s, duration_s),
        "final_angle_error_rad": np.where(secure, final_error, ANGLE_LIMIT_RAD),
        "control_effort": np.where(secure, effort, duration_s),
    }
