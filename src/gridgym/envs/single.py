"""Gymnasium's `Env`: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from gridgym.envs.common import RENDER_MODES, RunnerAdapter
from gridgym.envs.runner import check_seed
from gridgym.randomization import RandomizationLike

Observation = NDArray[np.float32]


class GridEnv(RunnerAdapter, gym.Env[Observation, ArrayLike]):
    """One episode at a time of the family that a subclass names."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        *,
        randomization: RandomizationLike = None,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self._open(arguments, randomization, render_mode)
        self.task.is_single = True
        self.observation_space = self.nominal_model.layout.observation_space()
        self.action_space = self.runner.action_space
        self._action_shape = self.runner.action_space.shape

    @property
    def episode_parameters(self) -> dict[str, Any]:
        """What this episode drew. ``reset(options={"parameters": ...})`` takes it back."""
        return self.task.parameters.show(self._drawn_values()[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        seeds = {} if seed is None else {0: check_seed(seed)}
        if not seeds and not self.runner.started:
            seeds = {0: int(self.np_random.integers(2**63))}
        self.runner.reset(np.zeros(1, np.intp), seeds, options)
        super().reset(seed=None if seed is None else int(seed))
        if self._viewer:
            self._viewer.update()
        return self.task.batch.observation[0].copy(), self._info()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        runner = self.runner
        if runner.ended:
            raise ResetNeeded("The episode has ended. Call reset() before the next step().")
        runner.step(action, self._action_shape)
        if self._viewer:
            self._viewer.update()
        batch = runner.batch
        return (
            batch.observation[0].copy(),
            batch.reward.item(0),
            batch.terminated.item(0),
            batch.truncated.item(0),
            self._info(),
        )

    def _info(self) -> dict[str, Any]:
        task = self.task
        numbers = task.batch.info[:, 0].tolist()
        info = {
            name: numbers[entry] if type(entry) is int else np.array(numbers[entry])
            for name, entry in task.info_entries.items()
        }
        info[task.flag_name] = task.batch.flag.item(0)
        return info

    def render(self) -> Any:
        """Return a frame, (640, 960, 3). In "human" mode, show it and return None."""
        frames = self._frames()
        return frames[0] if frames else None

    def close(self) -> None:
        self._close()
