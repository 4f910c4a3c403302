"""Running a controller through one episode in each row of a vector env."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gridgym.baselines.base import Controller
from gridgym.core import validation
from gridgym.core.batch import Rollout
from gridgym.envs.registration import env_ids
from gridgym.envs.vector import GridVectorEnv


def full_id(env_id: str) -> str:
    """Return the registered ID that a user means, with or without its namespace."""
    if not isinstance(env_id, str):
        raise TypeError(f"Expected an env's ID, such as {env_ids()[0]!r}, not {env_id!r}.")
    name = env_id.removeprefix("gridgym:")
    if name in gym.registry:
        return name
    return validation.choice("env", name if "/" in name else f"gridgym/{name}", env_ids())


def make_batch(env_id: str, rows: int, **arguments: Any) -> GridVectorEnv:
    """Make the native vector env of an ID."""
    envs = gym.make_vec(full_id(env_id), rows, "vector_entry_point", **arguments)
    if not isinstance(envs, GridVectorEnv):
        raise ValueError(f"{env_id} is not a gridgym env.")
    return envs


def roll_out(
    controller: Controller,
    envs: GridVectorEnv,
    seeds: Sequence[int],
    options: dict[str, Any] | None = None,
    after_step: Callable[[], object] = lambda: None,
) -> Rollout:
    """Run the episode of each seed to its end."""
    observation, _ = envs.reset(seed=seeds, options=options)
    parameters = envs.episode_parameters
    controller.reset(parameters if controller.privileged else None)
    observations, steps = [observation], []
    running = np.ones(envs.num_envs, bool)
    while running.any():
        action = controller(observation)
        observation, reward, terminated, truncated, info = envs.step(action)
        observations.append(observation)
        steps.append((action, reward, info, running))
        running = running & ~(terminated | truncated)
        after_step()
    actions, rewards, infos, masks = zip(*steps, strict=True)
    info = {key: np.stack([step[key] for step in infos]) for key in infos[0] if key[0] != "_"}
    return Rollout(
        envs.nominal_model,
        parameters,
        np.stack(observations),
        np.stack(actions),
        np.stack(rewards),
        info,
        np.stack(masks),
    )
