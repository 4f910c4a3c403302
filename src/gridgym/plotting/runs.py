"""Running several controllers through the same episode."""

import contextlib
from collections.abc import Mapping
from typing import Any

from gridgym import baselines
from gridgym.core import validation
from gridgym.core.family import NominalModel
from gridgym.envs.vector import GridVectorEnv
from gridgym.evaluation import policies
from gridgym.evaluation.metrics import episode_metrics
from gridgym.evaluation.protocol import held_out
from gridgym.evaluation.rollout import full_id, make_batch, roll_out
from gridgym.rendering.page import Run

Controllers = Any


def run_each(
    controllers: Controllers,
    model: NominalModel,
    env_id: str,
    seed: int,
    options: dict[str, Any] | None,
    env_arguments: Mapping[str, Any],
) -> list[Run]:
    """Give each controller an env of its own, made with the arguments that it asks for."""
    seed, env_id = validation.integer("seed", seed), full_id(env_id)
    arguments = held_out(env_id, env_arguments)
    episode = f"{env_id.removeprefix('gridgym/')}, seed {seed}"
    probe = model.family.load("probe") or (lambda task: None)

    def run(name: str, policy: Any, envs: GridVectorEnv) -> Run:
        controller, readings = policies.as_controller(policy, envs.nominal_model), []
        rollout = roll_out(
            controller, envs, [seed], options, lambda: readings.append(probe(envs.task))
        )
        metrics = {key: values[0] for key, values in episode_metrics(rollout).items()}
        title = f"{name} (privileged)" if controller.privileged else name
        return Run(title, episode, rollout, metrics, readings)

    runs = []
    controllers = list(baselines.available(model)) if controllers is None else controllers
    for name, given in policies.by_name(controllers).items():
        policy = policies.resolve(given)
        own_arguments = policies.with_required(policy, model, arguments)
        with contextlib.closing(make_batch(env_id, 1, **own_arguments)) as envs:
            runs.append(run(name, policy, envs))
    return runs
