"""The nominal model, adapted to the measured voltages as the day goes on."""

from collections import deque
from typing import NamedTuple

import numpy as np

from gridgym.baselines.volt_var.optimization import (
    Limits,
    loss_hessian,
    require_direct_control,
    voltage_limits,
)
from gridgym.core.arrays import Floats, Indices
from gridgym.tasks.volt_var.model import Reading, VoltVarModel
from gridgym.tasks.volt_var.simulator import Linearization, Simulator

# So many shapes, lines and capacitors get an estimate of their own. The rest share one.
_MOST_SHAPES, _MOST_LINES, _MOST_CAPACITORS = 8, 12, 6
# What the estimator assumes, as standard deviations.
_LOAD_SPREAD, _LINE_SPREAD, _CAPACITOR_SPREAD = 0.2, 0.12, 0.3
_DRIFT_PER_STEP = 3e-4
_MODEL_ERROR_PU = 5e-5
_NONLINEARITY = 0.1
_PROBE = 0.02
_PLAUSIBLE = (0.02, 5.0)

_LEAST_MARGIN_PU = 1e-4
_MARGIN_DEVIATIONS = 2.5
_FORGETTING = 0.85


class Prediction(NamedTuple):
    """One interval, linearised about an action."""

    limits: Limits
    dloss_kw: Floats  # (rows, inverters)


class AdaptedModel:
    """Estimates load, line and capacitor factors by recursive least squares (a Kalman filter).

    What they cannot explain is carried as a bias on the voltages. The estimates' own uncertainty
    sets how far from the band's edges a prediction is kept. A row starts afresh when its
    observation shows the first step of an episode.
    """

    def __init__(self, model: VoltVarModel, rows: int, user: str) -> None:
        require_direct_control(model, user)
        self.model, self.rows = model, rows
        self.loss_hessian = loss_hessian(model)
        self._simulator = Simulator(model, rows)
        self._loads, load_prior, load_drift = _load_statistics(model)
        groups, grid_spread = _grid_groups(model)
        self._factors = len(load_prior) + groups  # each line's and capacitor's estimate
        size, loads = len(load_prior) + len(grid_spread), len(load_prior)
        self._prior = np.diag(np.append(np.zeros(loads), grid_spread**2))
        self._prior[:loads, :loads] = load_prior
        self._drift = _DRIFT_PER_STEP**2 * np.eye(size)
        self._drift[:loads, :loads] += load_drift

        self._estimate = np.ones((rows, size))
        self._covariance = np.tile(self._prior, (rows, 1, 1))
        self._bias_pu = np.zeros((rows, len(model.channel_names)))
        self._surprise_squared = np.zeros_like(self._bias_pu)
        self._spread_pu = np.zeros((rows, len(model.node_names)))
        self._sun = np.ones((rows, 1))  # today's, relative to the typical day's
        self._applied: deque[tuple[Reading, Floats]] = deque(maxlen=model.config.delay_steps + 1)
        self._day, self._last_step = np.zeros(rows, np.intp), np.full(rows, -1)
        self._most_pv_share = [
            min(p.most_kw, p.kva) / (p.kw or 1.0) for p in model.feeder.inverters
        ]
        self._first_pv_share = np.zeros((rows, len(model.kva)))
        self.last_actions = np.zeros((rows, len(model.kva)))

    def observe(self, observations: Floats) -> None:
        """Take in the observations of one step."""
        model = self.model
        self._reading = reading = model.read(observations)
        was_last = self._last_step == model.calendar.steps_per_day - 1
        self._day += was_last & (reading.step == 0)
        fresh = (reading.step == 0) & ~(was_last & (self._day < model.config.episode_days))
        self._day[fresh], self._last_step = 0, reading.step
        self._estimate[fresh], self._covariance[fresh] = 1.0, self._prior
        self._bias_pu[fresh] = self._surprise_squared[fresh] = self.last_actions[fresh] = 0.0
        self._first_pv_share[fresh], self._sun[fresh] = reading.pv_share[fresh], 1.0
        typical = model.typical_pv_share[reading.step % model.calendar.steps_per_day].max(
            axis=1, keepdims=True
        )
        seen = reading.pv_share.max(axis=1, keepdims=True)
        np.divide(seen, typical, out=self._sun, where=typical > 0.02)
        self._update(*self._measured_interval())

    def record(self, actions: Floats) -> None:
        """Note the actions that the env is about to be given."""
        self.last_actions = np.clip(actions, *self.model.action_range(self._reading.pv_share))
        self._applied.append((self._reading, self.last_actions.copy()))

    def predict(self, actions: Floats, ahead: int = 0) -> Prediction:
        """Linearise the coming interval, or one so many steps after it, about `actions`."""
        point, pv_share = self._forecast(ahead)
        linear = self._simulator.linearize(point, actions, self.loss_hessian.diagonal())
        return Prediction(self._limits(linear, pv_share, actions), linear.dloss_kw)

    def recentre(self, limits: Limits, actions: Floats) -> Limits:
        """Make the coming interval's limits exact at other actions, with the same slopes."""
        point, pv_share = self._forecast(0)
        v_pu, loss_kw = self._simulator.solve(point, actions)
        return self._limits(Linearization(v_pu, loss_kw, limits.dv_pu, actions), pv_share, actions)

    def _limits(self, linear: Linearization, pv_share: Floats, actions: Floats) -> Limits:
        v_pu = linear.v_pu + self._spread_out(self._bias_pu)
        doubt_pu = np.sqrt(self._spread_pu**2 + self._spread_out(self._surprise_squared))
        margin_pu = _LEAST_MARGIN_PU + _MARGIN_DEVIATIONS * doubt_pu
        return voltage_limits(self.model, v_pu, linear.dv_pu, actions, pv_share, margin_pu)

    def _spread_out(self, by_channel: Floats) -> Floats:
        """Give each watched voltage the value of its channel, or 0 if it is not measured."""
        channels = self.model.channel_of
        return np.where(channels >= 0, by_channel[:, channels], 0.0)

    def _forecast(self, ahead: int) -> tuple[Floats, Floats]:
        """Return the inputs of an interval with no action, and its inverters' real power."""
        model, pv_share = self.model, self._reading.pv_share
        step = (self._reading.step + ahead) % model.calendar.steps_per_day
        if ahead:
            pv_share = np.minimum(self._sun * model.typical_pv_share[step], self._most_pv_share)
        return self._point(self._estimate, step, pv_share), pv_share

    def _point(self, estimate: Floats, step: Indices, pv_share: Floats) -> Floats:
        typical = self.model.inputs_at(step, pv_share)
        inputs = np.broadcast_to(typical, (*estimate.shape[:-1], typical.shape[-1])).copy()
        inputs[..., self.model.problem.inputs["load"]] *= estimate[..., self._loads]
        return inputs

    def _measured_interval(self) -> tuple[Indices, Floats, Floats]:
        """Return the step, sun and actions that the observed voltages belong to."""
        step = self._reading.step - 1 - self.model.config.delay_steps
        is_first = ((step < 0) & (self._day == 0))[
            :, None
        ]  # the reset's own solution, with no vars
        reading, actions = self._applied[0] if self._applied else (self._reading, self.last_actions)
        pv_share = np.where(is_first, self._first_pv_share, reading.pv_share)
        step = np.where(is_first[:, 0], 0, step % self.model.calendar.steps_per_day)
        return step, pv_share, np.where(is_first, 0.0, actions)

    def _update(self, step: Indices, pv_share: Floats, actions: Floats) -> None:
        model, simulator, size = self.model, self._simulator, self._estimate.shape[1]
        variants = self._estimate + _PROBE * np.eye(size + 1, size, k=-1)[:, None]
        point = self._point(variants, step, pv_share)
        v_pu, *moved = simulator.solve_variants(point, actions, variants[..., self._factors])[0]
        node_slopes = np.nan_to_num((np.stack(moved, axis=1) - v_pu[:, None]) / _PROBE)
        slopes = model.measure(node_slopes)  # (rows, estimates, channels)

        measured_pu = self._reading.v_pu
        is_usable = (measured_pu.min(axis=1) > 0) & np.isfinite(v_pu).all(axis=1)
        error_pu = np.where(is_usable[:, None], measured_pu - model.measure(v_pu), 0.0)
        noise_squared = model.config.voltage_noise_pu**2
        # Trust a fit less where the model has proved wrong, or has far to go on its linearisation.
        misfit_squared = (self._bias_pu**2).sum(axis=1) + _NONLINEARITY**2 * (error_pu**2).max(
            axis=1
        )
        variance = noise_squared + _MODEL_ERROR_PU**2 + misfit_squared[:, None, None]
        shrinkage = np.eye(slopes.shape[1]) + self._covariance @ (slopes @ slopes.mT / variance)
        covariance = np.linalg.solve(shrinkage, self._covariance)
        covariance = (covariance + covariance.mT) / 2
        correction = (covariance @ slopes @ error_pu[..., None] / variance)[..., 0]
        self._estimate = np.clip(self._estimate + correction, *_PLAUSIBLE)
        self._covariance = covariance + self._drift

        lookahead = self._covariance + model.config.delay_steps * self._drift
        self._spread_pu = np.sqrt(((lookahead @ node_slopes) * node_slopes).sum(axis=1).clip(0))
        simulator.configure(self._estimate[:, self._factors])
        v_pu, _ = simulator.solve(self._point(self._estimate, step, pv_share), actions)
        left_pu = measured_pu - model.measure(v_pu)
        left_pu = np.where(is_usable[:, None], np.nan_to_num(left_pu), 0.0)
        # Noisy readings are averaged into the bias, and clean ones are taken as they come.
        gain = max(0.05, _MODEL_ERROR_PU**2 / (_MODEL_ERROR_PU**2 + noise_squared))
        shift_pu = gain * (left_pu - self._bias_pu)
        self._bias_pu += shift_pu
        self._surprise_squared += (1 - _FORGETTING) * (shift_pu**2 - self._surprise_squared)


def _load_statistics(model: VoltVarModel) -> tuple[Indices, Floats, Floats]:
    """Return each shape's estimate, and the estimates' covariance at midnight and per step."""
    days = model.days.load[np.unique(model.days.pairs[model.known_days, 1])]
    shapes = days.shape[2]
    is_shared = len(days) == 1 or shapes > _MOST_SHAPES
    if is_shared:
        days = days.mean(axis=2, keepdims=True)
    typical = days.mean(axis=0)
    ratios = np.divide(days, typical, out=np.ones_like(days), where=abs(typical) > 1e-3)
    first, changes = ratios[:, 0] - 1, np.diff(ratios, axis=1).reshape(-1, days.shape[2])
    prior = _LOAD_SPREAD**2 + first.T @ first / len(first) + 1e-4 * np.eye(days.shape[2])
    estimates = np.zeros(shapes, np.intp) if is_shared else np.arange(shapes)
    return estimates, prior, changes.T @ changes / len(changes)


def _grid_groups(model: VoltVarModel) -> tuple[Indices, Floats]:
    """Return each line's and capacitor's estimate, and each estimate's spread."""
    grid = model.feeder.grid
    lines = np.minimum(np.argsort(np.argsort(-grid.line_weights)), _MOST_LINES)
    capacitors = np.minimum(np.arange(len(grid.capacitors)), _MOST_CAPACITORS)
    counts = [len(np.unique(lines)), len(np.unique(capacitors))]
    groups = np.concatenate([lines, counts[0] + capacitors]).astype(np.intp)
    return groups, np.repeat([_LINE_SPREAD, _CAPACITOR_SPREAD], counts)
