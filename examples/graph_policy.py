"""A graph policy that trains on one feeder and runs on another.

Each bus holds a few readings. Rounds of averaging along the lines spread them, and one small
network, the same at every inverter, turns what arrives into vars. No weight belongs to a bus, so
the policy fits any feeder. It learns by evolution strategies: each row tries other weights.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from typer import Option

import gridgym  # noqa: F401  (registers the IDs)
import script

Array = NDArray[np.float64]

HOPS = (0, 2, 8)  # how far along the lines each view of the readings reaches
HALF_BAND_PU = 0.05
FEATURES, HIDDEN = 2 * len(HOPS) + 2, 8
WEIGHTS = (FEATURES + 1) * HIDDEN
COST_WEIGHT = 3.0  # per pu out of band, against the losses' share of the load
PAIRS, SPREAD, STEP_SIZE = 64, 0.05, 0.05


@dataclass(frozen=True)
class Args(script.Args):
    train_env: str = "gridgym/VoltVar-IEEE13-Both-v0"
    test_env: str = "gridgym/VoltVar-IEEE123-Both-v0"
    iterations: Annotated[int, Option(min=1)] = 200
    test_days: Annotated[int, Option(min=1)] = 200


class GraphPolicy:
    """Fits the same weights to the graph of whichever model it is given."""

    def __init__(self, model: Any, weights: Array) -> None:
        graph, self.observed = model.graph(), model.layout.observed
        self.weights = weights  # one set, or a set for each row
        size = len(graph.buses)
        joined = scipy.sparse.coo_array((np.ones(graph.edge_index.shape[1]), graph.edge_index))
        joined = (joined + scipy.sparse.eye_array(size)).tocsr()
        sensors = graph.observation_bus[self.observed["v_pu"]]
        reached, views = np.eye(size)[graph.action_bus], []
        for hops in range(max(HOPS) + 1):
            if hops in HOPS:
                views.append(reached[:, sensors] / reached[:, sensors].sum(axis=1, keepdims=True))
            reached = reached @ joined / joined.sum(axis=0)
        self.views = np.concatenate(views).T  # (sensors, views × inverters)

    def __call__(self, observations: Array) -> Array:
        error = (observations[:, self.observed["v_pu"]] - 1) / HALF_BAND_PU
        sun = observations[:, self.observed["pv_share"]]
        heard = np.hstack([error @ self.views, error**3 @ self.views, sun, np.ones_like(sun)])
        features = heard.reshape(len(heard), FEATURES, -1).mT  # (rows, inverters, features)
        layers = self.weights.reshape(-1, FEATURES + 1, HIDDEN)
        hidden = np.tanh(features @ layers[:, :-1])
        return np.tanh(hidden @ layers[:, -1, :, None])[..., 0]


def run(args: Args) -> dict[str, Any]:
    envs, rng = gym.make_vec(args.train_env, 2 * PAIRS), np.random.default_rng(args.seed)
    weights = rng.normal(0, 0.1, WEIGHTS)
    with script.progress(args, args.iterations) as show:
        for iteration in range(args.iterations):
            nudges = rng.normal(size=(PAIRS, WEIGHTS))
            policy = GraphPolicy(
                envs.nominal_model, weights + SPREAD * np.vstack([nudges, -nudges])
            )
            days = rng.integers(2**32, size=PAIRS).tolist()
            observations, _ = envs.reset(seed=days * 2)  # each pair meets the same day
            scores = np.zeros(2 * PAIRS)
            for _ in range(envs.nominal_model.horizon):
                observations, _, _, _, info = envs.step(policy(observations))
                scores += info["task_reward"] - COST_WEIGHT * info["cost"]
            direction = np.sign(scores[:PAIRS] - scores[PAIRS:]) @ nudges / np.sqrt(PAIRS)
            weights += STEP_SIZE * (1 - iteration / args.iterations) * direction
            show(iteration + 1, f"score {scores.mean():.2f}")

    results = {}
    for name, env_id in (("train", args.train_env), ("test", args.test_env)):
        policy = GraphPolicy(gym.make(env_id).unwrapped.nominal_model, weights)
        for label, controller in ((name, policy), (f"{name}_droop", "droop")):
            score = script.score(controller, env_id, args.test_days)
            results |= {f"{label}_{key}": score[key] for key in ("violations", "loss_kw")}
    return results


if __name__ == "__main__":
    script.main(run, Args)
