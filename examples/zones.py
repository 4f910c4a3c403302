"""A batched multi-agent learner: an agent for each zone of a feeder, with vars and taps.

Each agent is a linear policy on its own zone's readings, and all learn from the team's score by
evolution strategies. Each row of the batch tries other weights, so one day scores them all.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

import gridgym
import script

Array = NDArray[np.float64]

ENV_ARGUMENTS = {"actions": ["vars", "taps"], "observations": ["v_pu", "pv_share", "tap"]}
COST_WEIGHT = 3.0  # per pu out of band, against the losses' share of the load
PAIRS, SPREAD, STEP_SIZE = 64, 0.05, 0.05
# What an entry is near, and how far it strays, by its term.
CENTRES, SCALES = {"v_pu": 1.0}, {"v_pu": 0.05, "tap": 16.0}


@dataclass(frozen=True)
class Args(script.Args):
    env: str = "gridgym/VoltVar-IEEE123-Both-v0"
    zones: Annotated[int, Option(min=1)] = 4
    iterations: Annotated[int, Option(min=1)] = 200
    test_days: Annotated[int, Option(min=1)] = 200


class Team:
    """How each agent of a parallel env turns its readings into actions."""

    def __init__(self, agents: Any) -> None:
        terms = np.array([name.partition("[")[0] for name in agents.observation_names])
        self.agents, self.centres, self.scales = agents, {}, {}
        for agent, columns in agents.observation_columns.items():
            self.centres[agent] = np.array([CENTRES.get(term, 0.0) for term in terms[columns]])
            scales = np.array([SCALES.get(term, 1.0) for term in terms[columns]])
            self.scales[agent] = scales * np.sqrt(
                len(columns)
            )  # so that zones of any size act alike

    def act(self, agent: str, seen: Array, weights: Array) -> Array:
        """`weights` is (actions, readings + 1), or one such for each row."""
        readings = (seen - self.centres[agent]) / self.scales[agent]
        return (weights[..., :-1] @ readings[..., None])[..., 0] + weights[..., -1]

    def joint_action(self, observations: Array, weights: dict[str, Array]) -> Array:
        """Act on whole observations, as `gridgym.evaluate` gives them."""
        actions = np.zeros((len(observations), len(self.agents.action_names)))
        for agent, own in weights.items():
            seen = observations[:, self.agents.observation_columns[agent]]
            actions[:, self.agents.action_columns[agent]] = self.act(agent, seen, own)
        return actions


def run(args: Args) -> dict[str, Any]:
    agents = gridgym.parallel_env(args.env, num_envs=2 * PAIRS, zones=args.zones, **ENV_ARGUMENTS)
    team, rng = Team(agents), np.random.default_rng(args.seed)
    weights = {
        agent: np.zeros((len(agents.action_columns[agent]), len(seen) + 1))
        for agent, seen in agents.observation_columns.items()
    }
    with script.progress(args, args.iterations) as show:
        for iteration in range(args.iterations):
            nudges = {agent: rng.normal(size=(PAIRS, *own.shape)) for agent, own in weights.items()}
            tried = {a: weights[a] + SPREAD * np.concatenate([n, -n]) for a, n in nudges.items()}
            days = rng.integers(2**32, size=PAIRS).tolist()
            observations, _ = agents.reset(seed=days * 2)  # each pair meets the same day
            scores = np.zeros(2 * PAIRS)
            for _ in range(agents.nominal_model.horizon):
                actions = {a: team.act(a, seen, tried[a]) for a, seen in observations.items()}
                observations, _, _, _, infos = agents.step(actions)
                info = infos[agents.agents[0]]  # the same for all
                scores += info["task_reward"] - COST_WEIGHT * info["cost"]
            wins = np.sign(scores[:PAIRS] - scores[PAIRS:]) / np.sqrt(PAIRS)
            for agent, own in nudges.items():
                weights[agent] += (
                    STEP_SIZE * (1 - iteration / args.iterations) * np.tensordot(wins, own, 1)
                )
            show(iteration + 1, f"score {scores.mean():.2f}")

    def policy(observations: Array) -> Array:
        return team.joint_action(observations, weights)

    results = script.score(policy, args.env, args.test_days, **ENV_ARGUMENTS)
    droop = script.score("droop", args.env, args.test_days, **ENV_ARGUMENTS)
    return results | {f"droop_{key}": droop[key] for key in ("violations", "loss_kw")}


if __name__ == "__main__":
    script.main(run, Args)
