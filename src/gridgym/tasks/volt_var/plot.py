"""One day's voltages and vars, under each controller."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from scipy.ndimage import binary_dilation

from gridgym.core.arrays import Floats
from gridgym.profiles import STEPS_PER_DAY
from gridgym.rendering.page import Run, make_page
from gridgym.rendering.style import ALARM, FAINT, MUTED, device_colors, shortened, styled
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.observations import MAX_READING_PU
from gridgym.tasks.volt_var.solution import Solution
from gridgym.tasks.volt_var.task import VoltVarTask

_HOURS = np.arange(STEPS_PER_DAY) * 24 / STEPS_PER_DAY
_BAND_COLOR, _PHASE_COLOR = "#e9f1f7", "#2b6a9b"
_MOST_NAMED_INVERTERS = 8
_LEGEND_AT_RIGHT: dict[str, Any] = {
    "loc": "upper left",
    "bbox_to_anchor": (1.03, 1),
    "borderaxespad": 0,
    "fontsize": 9,
    "handlelength": 1.4,
    "labelspacing": 0.3,
}


class Interval(NamedTuple):
    """What is true of an interval, whatever the observation made of it. NaN if it failed."""

    v_pu: Floats  # (watched phases,)
    kvar: Floats  # (inverters,)


def read_interval(task: VoltVarTask) -> Interval:
    """Return the interval that the first row has just solved."""
    solution = Solution(task, 0)
    v_pu, kvar = solution.watched_pu, solution.inverter_kvar
    is_sound = solution.converged
    return Interval(np.where(is_sound, v_pu, np.nan), np.where(is_sound, kvar, np.nan))


def draw_day(runs: Sequence[Run]) -> Figure:
    """Draw every watched phase against the band, and below it each inverter's vars."""
    heights_in = {"Voltage, pu": 2.5, "Injected kvar": 1.4}
    with styled():
        figure, grid = make_page(runs, [_score(run) for run in runs], runs[0].episode, heights_in)
        for (upper, lower), run in zip(grid.T, runs, strict=True):
            v_pu, kvar = map(np.array, zip(*run.readings, strict=True))
            voltage_entries = _draw_voltages(upper, run.rollout.model, v_pu)
            var_entries = _draw_vars(lower, run.rollout.model, kvar)
            lower.set(xlim=(0, 24), xticks=range(0, 25, 6), xlabel="Hour of the day")
            if run.metrics["failed"]:
                for axes in (upper, lower):
                    axes.axvspan(_HOURS[len(v_pu) - 1], 24, color=ALARM, alpha=0.1, linewidth=0)
        for axes, entries in zip(grid[:, -1], (voltage_entries, var_entries), strict=True):
            axes.legend(handles=entries, **_LEGEND_AT_RIGHT)
    return figure


def _score(run: Run) -> str:
    if run.metrics["failed"]:
        return f"the power flow failed at hour {_HOURS[len(run.readings) - 1]:g}"
    count = int(run.metrics["violations"])
    return f"{count:,} violation{'s' * (count != 1)}, loss {run.metrics['loss_kw']:,.1f} kW"


def _draw_voltages(axes: Axes, model: VoltVarModel, v_pu: Floats) -> list[Artist]:
    """Draw a line for each phase, red where it is out of band."""
    low_pu, high_pu = model.config.v_min_pu, model.config.v_max_pu
    axes.axhspan(low_pu, high_pu, color=_BAND_COLOR, linewidth=0, zorder=0)
    for edge_pu in (low_pu, high_pu):
        axes.axhline(edge_pu, color=MUTED, linewidth=0.7, linestyle=(0, (4, 2)))
    alpha = float(np.clip(4 / np.sqrt(v_pu.shape[1]), 0.15, 0.8))
    _draw_within(axes, v_pu, (low_pu, high_pu), _PHASE_COLOR, alpha)
    for is_out, strip_pu in (
        (v_pu < low_pu, (0.0, low_pu)),
        (v_pu > high_pu, (high_pu, MAX_READING_PU)),
    ):
        # Only next to a violation: the stroke of a line along the band's edge spills over it.
        is_near = binary_dilation(is_out, np.ones((3, 1), bool))
        _draw_within(axes, np.where(is_near, v_pu, np.nan), strip_pu, ALARM, 0.8)
    axes.autoscale(axis="y")
    return [
        Patch(facecolor=_BAND_COLOR, edgecolor=MUTED, linestyle="--", linewidth=0.7, label="Band"),
        Line2D([], [], color=_PHASE_COLOR, linewidth=1, label="Watched phase"),
        Line2D([], [], color=ALARM, linewidth=1, label="Out of band"),
    ]


def _draw_within(
    axes: Axes, v_pu: Floats, strip_pu: tuple[float, float], color: str, alpha: float
) -> None:
    """Draw each column of `v_pu`, as far as it lies between two voltages."""
    lines = [np.column_stack([_HOURS[: len(v)], v]) for v in v_pu.T if not np.isnan(v).all()]
    collection = LineCollection(lines, colors=color, linewidths=0.7, alpha=alpha)
    axes.add_collection(collection)
    strip = Rectangle((0, strip_pu[0]), 24, strip_pu[1] - strip_pu[0], transform=axes.transData)
    collection.set_clip_path(strip.get_path(), strip.get_transform())


def _draw_vars(axes: Axes, model: VoltVarModel, kvar: Floats) -> list[Artist]:
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    hours, names = _HOURS[: len(kvar)], model.action_names
    if len(names) > _MOST_NAMED_INVERTERS:
        lines = axes.plot(hours, kvar, color=MUTED, linewidth=0.6, alpha=0.6)
        lines[0].set_label(f"Each of {len(names):,}\ninverters")
        return [lines[0]]
    axes.set_prop_cycle(color=device_colors(len(names)))
    return list(axes.plot(hours, kvar, linewidth=1.1, label=[shortened(name) for name in names]))
