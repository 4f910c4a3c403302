"""The critical clearing time: how long a fault a controller can ride through."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridgym.baselines.base import Controller
from gridgym.core import validation
from gridgym.core.arrays import Mask
from gridgym.envs.swing import FaultVectorEnv
from gridgym.evaluation import policies
from gridgym.evaluation.protocol import nominal_model
from gridgym.evaluation.rollout import make_batch
from gridgym.tasks.swing.config import TIME_TOLERANCE_S

_DURATIONS_PER_ROUND = 128


def critical_clearing_time(
    controller: Any = None,
    env_id: str = "gridgym/SMIB-Fault-v0",
    *,
    fault_bus: int | None = None,
    trip_line: tuple[int, int] | list[int] | None = None,
    parameters: Mapping[str, float] | None = None,
    horizon_s: float | None = None,
    longest_s: float = 1.0,
    tolerance_s: float = 1e-4,
    **env_arguments: Any,
) -> float:
    """Return the duration in seconds up to which faults are ridden through.

    Without a controller that is the textbook criterion: the machines stay in step. A controller
    must also keep every machine's frequency within ±5 %, or it could win by stopping them all.

    Each round runs a batch of evenly spaced durations, and narrows in on the first that fails.
    The result is infinite if none up to `longest_s` does, and 0 if even no fault does.

    Args:
        controller: None for no control, a baseline's name, a `Controller`, a function from a batch
            of observations to a batch of actions, or anything with Stable-Baselines3's `predict`.
        env_id: The ID of a fault env.
        fault_bus: Where the fault falls. The networks need it.
        trip_line: The two buses of a line that clearing the fault opens.
        parameters: Values of `inertia`, `damping`, `reactance` or `loading`; the rest are nominal.
        horizon_s: How long after the onset the machines must hold. By default, until the episode
            ends.
        longest_s: The longest fault to try.
        tolerance_s: How far below the first duration that fails the result may lie.
        **env_arguments: What `gym.make` takes, such as `history` or `p_peak_after_pu`.
    """
    high_s = validation.number("longest_s", longest_s, above=0)
    tolerance_s = validation.number("tolerance_s", tolerance_s, at_least=TIME_TOLERANCE_S)
    if "randomization" in env_arguments:
        raise ValueError("A clearing time is of one system: give parameters, not randomization.")
    criterion = "out_of_step" if controller is None else "cost"
    controller = policies.resolve("hold" if controller is None else controller)
    env_arguments = policies.with_required(controller, nominal_model(env_id), env_arguments)
    envs = make_batch(env_id, _DURATIONS_PER_ROUND, **env_arguments)
    with contextlib.closing(envs):
        if not isinstance(envs, FaultVectorEnv):
            raise ValueError(f"{env_id} is not a fault env, so it has no clearing time.")
        pins = _pins(envs, {"fault_bus": fault_bus, "trip_line": trip_line, **(parameters or {})})
        steps = _steps(envs, horizon_s)
        policy = policies.as_controller(controller, envs.nominal_model)
        low_s = 0.0
        while True:
            durations_s = np.linspace(low_s, high_s, envs.num_envs)
            cycles = durations_s * envs.nominal_model.frequency_hz
            failed = _fail(envs, policy, pins | {"fault_cycles": cycles}, steps, criterion)
            if not failed.any():  # after the first round, only if the policy is random
                return math.inf if low_s == 0 and high_s == longest_s else high_s
            first = int(failed.argmax())
            low_s, high_s = float(durations_s[max(first - 1, 0)]), float(durations_s[first])
            if high_s - low_s <= tolerance_s:
                return low_s


def _pins(envs: FaultVectorEnv, given: Mapping[str, Any]) -> dict[str, Any]:
    pins = {name: value for name, value in given.items() if value is not None}
    if "fault_cycles" in pins:
        raise ValueError("fault_cycles is what the search varies, so it cannot be given.")
    if "fault_bus" in envs.task.parameters.by_name and "fault_bus" not in pins:
        raise ValueError("A network has a clearing time for each bus: give fault_bus.")
    return pins


def _steps(envs: FaultVectorEnv, horizon_s: float | None) -> int:
    model = envs.nominal_model
    if horizon_s is None:
        return model.horizon
    left_s = model.horizon * model.dt_s - model.fault_onset_s + TIME_TOLERANCE_S
    end_s = model.fault_onset_s + validation.number("horizon_s", horizon_s, above=0, at_most=left_s)
    return math.ceil((end_s - 2 * TIME_TOLERANCE_S) / model.dt_s)


def _fail(
    envs: FaultVectorEnv, policy: Controller, pins: Mapping[str, Any], steps: int, criterion: str
) -> Mask:
    """Return the rows in which the entry `criterion` of `info` is ever above zero."""
    observations, _ = envs.reset(seed=0, options={"parameters": pins})
    policy.reset(envs.episode_parameters if policy.privileged else None)
    failed = np.zeros(envs.num_envs, bool)
    for _ in range(steps):
        observations, _, _, _, info = envs.step(policy(observations))
        failed |= info[criterion] > 0
    return failed
