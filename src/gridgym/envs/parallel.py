"""PettingZoo's `ParallelEnv`: one row, sliced by device."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray
from pettingzoo import ParallelEnv

from gridgym.core import validation
from gridgym.envs.single import GridEnv

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


def parallel_env(env_id: str, observations: str = "local", **arguments: Any) -> "GridParallelEnv":
    """Make an env with an agent for each inverter or machine. They share one reward.

    Args:
        env_id: Any gridgym ID.
        observations: "local" for what each device measures itself: an inverter's own voltage, own
            PV and the time, or a machine's own angle and speed. "global" for everything.
        **arguments: Passed to the env.
    """
    validation.choice("observations", observations, ("local", "global"))
    env = gym.make(env_id, disable_env_checker=True, **arguments).unwrapped
    if not isinstance(env, GridEnv):
        raise ValueError(f"{env_id} is not a gridgym env.")
    return GridParallelEnv(env, observations == "local")


class GridParallelEnv(ParallelEnv):  # type: ignore[misc]
    """The agents of `env`, which holds the physics. `state()` is its whole observation."""

    def __init__(self, env: GridEnv, is_local: bool) -> None:
        self.env = env
        self.metadata = {**env.metadata, "name": env.spec.name if env.spec else "gridgym"}
        self.render_mode = env.render_mode
        self.possible_agents = list(env.action_names)
        self.agents: list[str] = []
        self.state_space = space = env.nominal_model.layout.observation_space()
        everything = list(range(len(env.observation_names)))
        self.observation_columns = {  # where in `state()` each agent looks
            agent: np.array(env.task.local_columns(agent) if is_local else everything)
            for agent in self.possible_agents
        }
        self.observation_spaces = {
            agent: spaces.Box(space.low[columns], space.high[columns])
            for agent, columns in self.observation_columns.items()
        }
        self.action_spaces = {
            agent: spaces.Box(-1.0, 1.0, (1,)) for agent in self.observation_columns
        }
        self._state: NDArray[np.float32] | None = None
        self._array_keys = [
            key for key, at in env.task.info_entries.items() if isinstance(at, slice)
        ]

    def __getattr__(self, name: str) -> Any:
        """Pass on `nominal_model`, `node_voltages` and the other attributes of `env`."""
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        state, info = self.env.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return self._share_out(state, info)

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise ResetNeeded("No episode is running. Call reset() before step().")
        state, reward, terminated, truncated, info = self.env.step(self._joint_action(actions))
        observations, infos = self._share_out(state, info)
        agents = self.agents
        if terminated or truncated:
            self.agents = []
        return (
            observations,
            dict.fromkeys(agents, reward),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            infos,
        )

    def _joint_action(self, actions: Mapping[str, ArrayLike]) -> list[Any]:
        if not isinstance(actions, Mapping) or actions.keys() != self.observation_columns.keys():
            raise ValueError(f"Expected a dict with an action for each of {self.agents}: {actions}")
        joint = []
        for agent in self.agents:
            action = np.asarray(actions[agent])
            if action.size != 1:
                raise ValueError(f"The action of {agent} must be one number, not {action.shape}.")
            joint.append(action.item())
        return joint

    def _share_out(
        self, state: NDArray[np.float32], info: dict[str, Any]
    ) -> tuple[Observations, Infos]:
        self._state = state
        observations = {
            agent: state[columns] for agent, columns in self.observation_columns.items()
        }
        infos = {agent: dict(info) for agent in self.observation_columns}
        for key in self._array_keys:
            for own in infos.values():
                own[key] = info[key].copy()
        return observations, infos

    def state(self) -> NDArray[np.float32]:
        if self._state is None:
            raise ResetNeeded("Call reset() before state().")
        return self._state.copy()

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
