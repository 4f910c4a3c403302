"""The Volt-VAR frame: the one-line diagram, its colour scale, and each inverter's vars."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from gridgym.core.arrays import Complexes, Floats
from gridgym.core.parameters import Values
from gridgym.profiles import STEPS_PER_DAY
from gridgym.rendering.canvas import Canvas
from gridgym.rendering.style import ALARM, FAINT, INK, MUTED, shortened, styled
from gridgym.rendering.viewer import Frame
from gridgym.tasks.volt_var.diagram import Diagram, legend_entries, var_colors
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.solution import Solution
from gridgym.tasks.volt_var.task import VoltVarTask

_MOST_NAMED_BARS = 30
_SIDE_LEFT, _SIDE_WIDTH = 0.785, 0.185


class FeederScene:
    """Draws the interval that a task has just solved, with its true voltages."""

    def __init__(self, task: VoltVarTask, values: Values, tape: None) -> None:
        self._task, model = task, task.nominal_model
        with styled():
            self._canvas = Canvas()
            figure = self._canvas.figure
            self._diagram = Diagram(figure.add_axes((0.005, 0.06, 0.7, 0.86)), model)
            self._draw_scale(figure.add_axes((_SIDE_LEFT, 0.805, _SIDE_WIDTH, 0.03)))
            height = min(0.6, 0.05 * len(model.kva))
            axes = figure.add_axes((_SIDE_LEFT, 0.68 - height, _SIDE_WIDTH, height))
            self._bars = _draw_ratings(axes, model)
            figure.legend(handles=legend_entries(), loc="lower left", ncols=4, fontsize=9)

    def frames(self, rows: int) -> list[Frame]:
        """Draw the first `rows` rows."""
        solution = Solution(self._task)
        v_pu, kvar = np.insert(solution.v_pu, 0, 0, axis=1), solution.inverter_kvar
        v_pu[~solution.converged] = np.nan
        return [self._frame(row, v_pu[row], kvar[row]) for row in range(rows)]

    def _frame(self, row: int, v_pu: Complexes, kvar: Floats) -> Frame:
        self._diagram.update(v_pu, kvar)
        self._bars.set(verts=_bar_corners(np.zeros_like(kvar), kvar), facecolor=var_colors(kvar))
        interval = max(0, self._task.batch.step_index[row] - 1)
        hours, minutes = divmod(interval * 24 * 60 // STEPS_PER_DAY, 60)
        self._canvas.headline.set_text(f"{hours:02}:{minutes:02}")
        summary, is_alarming = self._summary(row, v_pu)
        self._canvas.detail.set(text=summary, color=ALARM if is_alarming else MUTED)
        return self._canvas.frame([*self._diagram.moving, self._bars])

    def _summary(self, row: int, v_pu: Complexes) -> tuple[str, bool]:
        task, model = self._task, self._task.nominal_model
        if not task.batch.flag[row]:
            return "The power flow failed", True
        # Counted here, since the info of a reset reports no violations.
        watched_pu = model.watched.read(v_pu)
        count = model.buses_out_of_band(watched_pu)
        return (
            f"{count:,} of {len(model.feeder.buses):,} watched buses out of band    "
            f"{watched_pu.min():.3f} to {watched_pu.max():.3f} pu    "
            f"loss {task.batch.info[task.info_entries['loss_kw'], row]:,.1f} kW"
        ), bool(count)

    def _draw_scale(self, axes: Axes) -> None:
        config = self._task.nominal_model.config
        band_pu, norm = [config.v_min_pu, config.v_max_pu], self._diagram.scale.norm
        ticks = np.linspace(norm.vmin or 0.0, norm.vmax or 0.0, 5).round(4)
        bar = axes.figure.colorbar(self._diagram.scale, axes, orientation="horizontal")
        bar.set_ticks(list(ticks), labels=[f"{tick:g}" for tick in ticks], size=9)
        axes.spines["outline"].set_visible(False)
        axes.set_title("Worst phase voltage, pu", pad=20)
        bracket = np.repeat(band_pu, 2), [0, 1.3, 1.3, 0]
        axes.plot(*bracket, color=INK, linewidth=1, clip_on=False, scalex=False, scaley=False)
        axes.text(sum(band_pu) / 2, 1.45, "band", size=8, ha="center")


def _draw_ratings(axes: Axes, model: VoltVarModel) -> PolyCollection:
    """Draw a track as long as each inverter's kVA, and return the bars that will lie on them."""
    count, most_kva = len(model.kva), model.kva.max()
    tracks = list(_bar_corners(-model.kva, model.kva))
    bars = PolyCollection(tracks, linewidths=0)
    axes.add_collection(PolyCollection(tracks, facecolors=FAINT, linewidths=0))
    axes.add_collection(bars)
    axes.set(xlim=(-most_kva, most_kva), ylim=(count - 0.4, -0.5), yticks=[])
    axes.set_title("Injected kvar, within kVA")
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axes.tick_params(labelsize=9)
    axes.spines["left"].set_visible(False)
    if count <= _MOST_NAMED_BARS:
        for index, name in enumerate(model.action_names):
            axes.text(-1.05 * most_kva, index, shortened(name, 10), size=8, ha="right", va="center")
    else:
        axes.set_ylabel(f"{count:,} inverters, in the order of the action", size=9)
    return bars


def _bar_corners(left: Floats, right: Floats) -> Floats:
    """Return a rectangle for each inverter, (inverters, 4, 2)."""
    half = 0.34 if len(left) <= _MOST_NAMED_BARS else 0.5
    top, bottom = np.arange(len(left)) - half, np.arange(len(left)) + half
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)
