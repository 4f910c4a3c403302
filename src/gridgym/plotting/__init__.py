"""Figures of one episode, with controllers side by side. None needs pyplot or a display."""

from typing import Any

from matplotlib.figure import Figure

from gridgym.envs.registration import DEFAULT_ENV
from gridgym.evaluation.protocol import nominal_model
from gridgym.feeder.model import reusing_feeders
from gridgym.plotting.runs import Controllers, run_each

__all__ = ["plot_episode"]


@reusing_feeders()
def plot_episode(
    controllers: Controllers = None,
    env_id: str = DEFAULT_ENV,
    seed: int = 0,
    *,
    options: dict[str, Any] | None = None,
    **env_arguments: Any,
) -> Figure:
    """Draw a day's voltages against the band, or a fault's swings, in a column per controller.

    Args:
        controllers: Whatever `gridgym.evaluate` takes: one, a list, or a dict by title. By
            default, every baseline.
        env_id: The env. As in an evaluation, a `-Year` ID draws from its test days.
        seed: The seed of `reset`. That of an evaluated episode is in ``report.episodes["seed"]``.
        options: Passed to `reset`, to pin parameters.
        **env_arguments: Passed to the env.
    """
    model = nominal_model(env_id, **env_arguments)
    runs = run_each(controllers, model, env_id, seed, options, env_arguments)
    figure: Figure = model.family.load("plot")(runs)
    return figure
