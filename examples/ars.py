"""Augmented Random Search damps a generator after a fault, with or without the swing equation.

    python examples/ars.py
    python examples/ars.py --physics-informed
    python examples/ars.py --env gridgym/Damping-TwoArea-v0

After Mahapatra, Fan, Li, Huang and Huang, "Physics Informed Reinforcement Learning for Power Grid
Control using Augmented Random Search". Every perturbed policy of an iteration meets the same
faults, all in one batch. It needs no torch.
"""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd
from typer import Option

import gridgym
import script
from policy import Array, Layer, Policy

SMIB = "gridgym/SMIB-Fault-v0"
TEST_FAULT_CYCLES = (3.5, 5.5, 7.5, 9.5, 11.5)
HISTORY = 10
GUIDING_GRADIENTS = 3  # k in Algorithm 1

NetworkFlag = Annotated[bool, Option("--network", help="The paper's 2-2 network, not linear.")]


@dataclass(frozen=True)
class Args(script.Args):
    env: Annotated[str, Option(help="A fault, damping or frequency env.")] = SMIB
    reward: Annotated[Literal["default", "paper"], Option(help="To train on.")] = "default"
    iterations: Annotated[int, Option(min=1)] = 300
    directions: Annotated[int, Option(min=1, help="Antithetic pairs in an iteration.")] = 24
    best: Annotated[int, Option(min=1, help="How many of them make the step.")] = 8
    faults: Annotated[int, Option(min=1, help="For each policy in an iteration.")] = 10
    step_size: Annotated[float | None, Option(min=0, help="0.003; 0.03 for a network.")] = None
    noise: Annotated[float | None, Option(min=0, help="0.005; 0.03 for a network.")] = None
    decay: Annotated[float, Option(min=0, max=1, help="Of the step and the noise.")] = 0.995
    network: NetworkFlag = False
    physics_informed: Annotated[bool, Option("--physics-informed", help="Algorithm 1.")] = False
    isotropy: Annotated[float, Option(min=0, max=1, help="α: the noise left unguided.")] = 0.5
    residual_weight: Annotated[float, Option(min=0, help="On the squared residual.")] = 1.0
    ray: script.RayFlag = False
    workers: Annotated[int, Option(min=1, help="Ray actors that share the rollouts.")] = 2
    out: script.OutFolder = Path("runs/ars")

    def __post_init__(self) -> None:
        if self.best > self.directions:
            raise ValueError(f"Cannot keep the best {self.best} of {self.directions} directions.")
        if not is_classical(self.env) and (self.physics_informed or self.reward != "default"):
            raise ValueError("--physics-informed and --reward need a fault env: P_m is its action.")


def is_classical(env: str) -> bool:
    return "-Fault-" in env


def env_arguments(env: str, reward: str) -> dict[str, Any]:
    return {"reward": reward} if is_classical(env) else {}


class Episodes(NamedTuple):
    """What each policy met on each fault. Steps after an episode's end hold zeros."""

    observations: Array  # (policies, faults, steps, entries), each before its step
    residuals_pu: Array  # (policies, faults, steps, machines)
    rewards: Array  # (policies, faults, steps)
    running: Array  # (policies, faults, steps)


class Worker:
    """Runs a stack of policies, each on its own faults, in one vector env."""

    def __init__(self, args: Args, policies: int) -> None:
        rows = policies * args.faults
        self.envs = gym.make_vec(
            args.env, rows, history=HISTORY, **env_arguments(args.env, args.reward)
        )

    def roll_out(self, layers: list[Layer], seeds: Array) -> Episodes:
        policies, by_policy = Policy(layers), (*seeds.shape, -1)
        observation, _ = self.envs.reset(seed=seeds.ravel().tolist())
        running, steps = np.ones(seeds.size, bool), []
        for _ in range(self.envs.nominal_model.horizon):
            actions = policies(observation.reshape(by_policy)).reshape(seeds.size, -1)
            following, reward, terminated, _, info = self.envs.step(actions)
            residual_pu = info["physics_residual"].reshape(seeds.size, -1)
            steps.append((observation, residual_pu, reward, running))
            observation, running = following, running & ~terminated
        arrays = [np.stack(column, axis=1) for column in zip(*steps, strict=True)]
        ended = ~arrays[-1]  # such rows have gone on to another episode
        for array in arrays:
            array[ended] = 0
        return Episodes(*(array.reshape(*seeds.shape, *array.shape[1:]) for array in arrays))


@contextlib.contextmanager
def rollouts(args: Args, policies: int) -> Iterator[Callable[[list[Layer], Array], Episodes]]:
    """Give a function that runs the policies: here, or shared among Ray actors."""
    if not args.ray:
        yield Worker(args, policies).roll_out
        return
    with script.ray_session() as ray:
        shares = np.array_split(np.arange(policies), min(args.workers, policies))
        actors = [ray.remote(Worker).remote(args, len(share)) for share in shares]

        def roll_out(layers: list[Layer], seeds: Array) -> Episodes:
            jobs = [
                actor.roll_out.remote([Layer(w[i], b[i], f) for w, b, f in layers], seeds[i])
                for actor, i in zip(actors, shares, strict=True)
            ]
            return Episodes(*map(np.concatenate, zip(*ray.get(jobs), strict=True)))

        yield roll_out


class Family:
    """The policies that the search moves among, each a flat vector θ, and their normalisation.

    The linear policy has no bias and does not centre its inputs, so at rest it holds the power
    exactly. The network, like the paper's, has to learn that.
    """

    def __init__(self, model: Any, is_network: bool) -> None:
        self.model, self.is_network = model, is_network
        self.hold_action = getattr(model, "hold_action", 0.0)
        inputs, hidden = len(model.observation_names), (2, 2) if is_network else ()
        widths = itertools.pairwise((inputs, *hidden, len(model.layout.action_names)))
        self.shapes = [(fan_in + is_network, fan_out) for fan_in, fan_out in widths]  # + a bias
        self.count, self.sums, self.squares = 0, np.zeros(inputs), np.zeros(inputs)
        self.mean, self.scale = np.zeros(inputs), np.ones(inputs)

    def first(self, rng: np.random.Generator) -> Array:
        """Return a θ that holds the power. Hidden layers start at random, to break symmetry."""
        hidden = [rng.normal(0, rows**-0.5, rows * columns) for rows, columns in self.shapes[:-1]]
        return np.concatenate([*hidden, np.zeros(self.shapes[-1]).ravel()])

    def observe(self, episodes: Episodes) -> None:
        """Update the running normalisation."""
        seen = episodes.observations.reshape(-1, len(self.mean))
        self.count += episodes.running.sum()
        self.sums += np.einsum("ij->j", seen)
        self.squares += np.einsum("ij,ij->j", seen, seen)
        self.mean = self.sums / self.count * self.is_network
        self.scale = np.sqrt(self.squares / self.count - self.mean**2 + 1e-8)

    def layers(self, theta: Array) -> list[Layer]:
        """Turn θ, or a stack of them, into layers that take raw observations."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        layers = []
        for shape, part in zip(self.shapes, np.split(theta, ends[:-1], axis=-1), strict=True):
            matrix = part.reshape(*theta.shape[:-1], *shape)
            if self.is_network:
                layers.append(Layer(matrix[..., :-1, :], matrix[..., -1:, :], "tanh"))
            else:
                layers.append(Layer(matrix, np.zeros_like(matrix[..., :1, :])))
        layers[-1] = Layer(layers[-1].weight, layers[-1].bias + self.hold_action)
        return [layers[0].normalising(self.mean, self.scale), *layers[1:]]

    def surrogate_gradient(self, theta: Array, observations: Array, residuals_pu: Array) -> Array:
        """Return d(Σ residual²)/dθ through the policy's P_m, with the sampled states held fixed."""
        start = self.model.first_control_step  # earlier actions do not reach the machine
        layers = self.layers(theta)
        values = [observations[:, start:].reshape(-1, observations.shape[-1])]
        for layer in layers:
            values.append(layer(values[-1]))
        actions = values.pop()
        values[0] = (values[0] - self.mean) / self.scale

        # The residual is ... − P_m, and a clipped action has no slope.
        slope = -2 * residuals_pu[:, start:].reshape(actions.shape) * self.model.power_per_action
        slope *= abs(actions) < 1
        parts = []
        for layer, inputs in zip(layers[::-1], values[::-1], strict=True):
            parts.insert(0, np.vstack([inputs.T @ slope, slope.sum(axis=0)][: 1 + self.is_network]))
            slope = slope @ layer.weight.T * (1 - inputs**2)  # back through tanh
        return np.concatenate([part.ravel() for part in parts])


def draw_directions(rng: np.random.Generator, size: int, guides: deque[Array], args: Args) -> Array:
    """Draw from N(0, n Σ), Σ = α I / n + (1 − α) U Uᵀ / k, where U spans the `guides`.

    The trace is n with guides or without, so both methods search equally far.
    """
    directions = rng.standard_normal((args.directions, size))
    if not guides:
        return directions
    subspace, _ = np.linalg.qr(np.transpose(guides))
    guided = rng.standard_normal((args.directions, len(guides))) @ subspace.T
    share = (1 - args.isotropy) * size / len(guides)
    return np.sqrt(args.isotropy) * directions + np.sqrt(share) * guided


def train(args: Args) -> tuple[Policy, list[float]]:
    """Return the last policy, and the return on fixed validation faults before each iteration."""
    rng = np.random.default_rng(args.seed)
    model = gym.make(args.env, history=HISTORY).unwrapped.nominal_model
    family, guides = Family(model, args.network), deque(maxlen=GUIDING_GRADIENTS)
    theta, curve, pairs = family.first(rng), [], args.directions
    step_size = (0.03 if args.network else 0.003) if args.step_size is None else args.step_size
    noise = (0.03 if args.network else 0.005) if args.noise is None else args.noise

    # The stack: θ + ε, θ − ε, then θ on the same faults, and θ on the validation faults.
    with rollouts(args, 2 * pairs + 2) as roll_out, script.progress(args, args.iterations) as show:
        for iteration in range(args.iterations):
            cooling = args.decay**iteration
            directions = draw_directions(rng, theta.size, guides, args)
            shifts = cooling * noise * directions
            stack = np.vstack([theta + shifts, theta - shifts, theta, theta])
            seeds = np.tile(rng.integers(2**16, 2**32, size=args.faults), (len(stack), 1))
            seeds[-1] = np.arange(args.faults)
            episodes = roll_out(family.layers(stack), seeds)

            scores = episodes.rewards.sum(axis=2).mean(axis=1)
            curve.append(float(scores[-1]))
            if args.physics_informed:
                observations, residuals_pu = episodes.observations[-2], episodes.residuals_pu[-2]
                guides.append(family.surrogate_gradient(theta, observations, residuals_pu))
                losses = np.square(episodes.residuals_pu).sum(axis=(2, 3)).mean(axis=1)
                scores -= args.residual_weight * losses

            antithetic = scores[:-2].reshape(2, pairs)
            best = np.argsort(-antithetic.max(axis=0))[: args.best]
            plus, minus = kept = antithetic[:, best]
            gradient = (plus - minus) @ directions[best] / (args.best * (kept.std() or 1.0))
            theta = theta + cooling * step_size * gradient
            family.observe(Episodes(*(array[:-1] for array in episodes)))
            show(iteration + 1, f"return {curve[-1]:.2f}")
    return Policy(family.layers(theta), {"history": HISTORY}), curve


def score(policy: Any, env: str = SMIB, reward: str = "default") -> dict[str, float]:
    """Score a policy or a baseline on SMIB's five test faults, or on 100 events of another env."""
    if not is_classical(env):
        return gridgym.evaluate(policy, env).episodes[["return", "secure"]].mean().to_dict()
    if gym.spec(env).kwargs["case"] == "smib":
        tests = [{"episodes": 1, "options": {"fault_cycles": c}} for c in TEST_FAULT_CYCLES]
    else:
        tests = [{"episodes": 100}]
    faults = pd.concat(gridgym.evaluate(policy, env, reward=reward, **t).episodes for t in tests)
    return {
        "return": faults["return"].mean(),
        "secure": faults["secure"].mean(),
        "in_step": faults["in_step"].mean(),
        "worst_final_error_rad": faults["final_angle_error_rad"].max(),
    }


def run(args: Args) -> dict[str, Any]:
    """Train, save and score a policy."""
    started_s = time.perf_counter()
    policy, curve = train(args)
    training_s = time.perf_counter() - started_s
    return {
        **score(policy, args.env, args.reward),
        "training_s": training_s,
        "policy": policy.save(args.out),
        "curve": curve,
    }


if __name__ == "__main__":
    script.main(run, Args)
