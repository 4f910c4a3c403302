"""Timing rivals side by side, so that the machine's mood cancels out of their ratio."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import gridgym  # noqa: F401  (registers the IDs)


class Workload(NamedTuple):
    """Something to time: each call of `run` does `steps` steps."""

    run: Callable[[], object]
    steps: int


def rate(workload: Workload, seconds: float) -> float:
    """Return steps per second over whole runs that last at least `seconds`."""
    started = time.perf_counter()
    for runs in itertools.count(1):
        workload.run()
        if (elapsed := time.perf_counter() - started) >= seconds:
            return runs * workload.steps / elapsed
    raise AssertionError


def race(ours: Workload, rival: Workload, rounds: int = 5, seconds: float = 0.3) -> list[float]:
    """Time the two in turn. Return the median of our rate, of the rival's, and of their ratio."""
    ours.run(), rival.run()
    pairs = [(rate(ours, seconds), rate(rival, seconds)) for _ in range(rounds)]
    return [
        statistics.median(column) for column in zip(*((a, b, a / b) for a, b in pairs), strict=True)
    ]


def random_actions(space: gym.Space[Any], steps: int = 200) -> list[Any]:
    """Draw actions beforehand, so that the sampler is not what gets timed."""
    space.seed(0)
    return [space.sample() for _ in range(steps)]


def single(env: gym.Env[Any, Any]) -> Workload:
    """Step an env with random actions, and reset it whenever an episode ends."""
    actions = random_actions(env.action_space)
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return Workload(run, len(actions))


def vector(envs: Any, steps: int = 97) -> Workload:
    """Step a vector env with random actions. Calls that only reset a row are not counted."""
    actions = random_actions(envs.action_space, steps)
    envs.reset(seed=0)

    def run() -> None:
        for action in actions:
            envs.step(action)

    run()
    ends = sum(np.count_nonzero(np.logical_or(*envs.step(action)[2:4])) for action in actions)
    return Workload(run, steps * envs.num_envs - ends)


def parallel(agents: Any, steps: int = 97) -> Workload:
    """Like `vector`, for a batched parallel env. Each day has one call that only resets."""
    by_agent = {
        agent: random_actions(agents.action_space(agent), steps) for agent in agents.possible_agents
    }
    actions = [{agent: own[step] for agent, own in by_agent.items()} for step in range(steps)]
    agents.reset(seed=0)

    def run() -> None:
        for action in actions:
            agents.step(action)

    return Workload(run, (steps - 1) * agents.num_envs)
