"""The swings after one fault, under each controller."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gridgym.rendering.page import Run, make_page
from gridgym.rendering.style import ALARM, styled
from gridgym.rendering.tape import Past
from gridgym.tasks.swing.scene import PANELS, TracePanels, Traces, describe_fault, legend_entries


def draw_swings(runs: Sequence[Run]) -> Figure:
    """Draw each machine's rotor angle, speed and powers, with the fault marked."""
    parameters = {name: rows[0] for name, rows in runs[0].rollout.parameters.items()}
    episode = f"{runs[0].episode}. {describe_fault(parameters)}"
    all_traces = [_traces(run) for run in runs]
    scores = [_score(run, traces) for run, traces in zip(runs, all_traces, strict=True)]
    with styled():
        figure, grid = make_page(runs, scores, episode, dict.fromkeys(PANELS, 1.15))
        for column, run, traces in zip(grid.T, runs, all_traces, strict=True):
            TracePanels(column, run.rollout.model).update(traces, parameters["fault_cycles"])
            for axes, values in zip(column, traces[1:], strict=True):
                axes.update_datalim([(0, values.min()), (0, values.max())])
                axes.autoscale(axis="y")
                if not run.metrics["in_step"]:
                    axes.axvline(traces.time_s[-1], color=ALARM, linewidth=0.8, linestyle=":")
        entries = legend_entries(runs[0].rollout.model)
        figure.legend(handles=entries, loc="outside right center", fontsize=9, handlelength=1.4)
    return figure


def _traces(run: Run) -> Traces:
    rollout = run.rollout
    # No action counts in the first step, so its P_m is the balance before the fault.
    at_rest = rollout.info["p_m_pu"][:1, 0]
    info = {key: np.concatenate([at_rest, rollout.info[key][:, 0]]) for key in ("p_e_pu", "p_m_pu")}
    states = rollout.model.latest(rollout.observations[:, 0])
    return Traces.of(rollout.model, Past(np.arange(len(states)), states, info))


def _score(run: Run, traces: Traces) -> str:
    if not run.metrics["in_step"]:
        return f"synchronism lost at {traces.time_s[-1]:.3g} s"
    if not run.metrics["secure"]:
        return f"frequency off by {run.metrics['frequency_deviation_hz']:.1f} Hz"
    return f"return {run.metrics['return']:.2f}".replace("-", "−")
