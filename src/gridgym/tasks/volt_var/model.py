"""The nominal model: all that a Volt-VAR controller may know beforehand."""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.core.family import Family
from gridgym.core.layout import Layout
from gridgym.feeder.model import load_feeder
from gridgym.feeder.powerflow.backends import NativeFit, fit_native, listing
from gridgym.feeder.powerflow.problem import Problem
from gridgym.profiles import STEPS_PER_DAY, build_days
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.family import VOLT_VAR
from gridgym.tasks.volt_var.observations import terms
from gridgym.tasks.volt_var.simulator import OperatingPoint, Simulator


class Reading(NamedTuple):
    """A batch of observations, taken apart."""

    v_pu: Floats  # (rows, channels) of the last interval
    pv_share: Floats  # (rows, inverters) of the coming one
    step: Indices  # (rows,) the coming one


class Sensitivities(NamedTuple):
    """A solution, and its derivatives with respect to each inverter's injected kvar."""

    v_pu: Floats  # (nodes,) in the order of `node_names`
    loss_kw: float
    v_pu_per_kvar: Floats  # (nodes, inverters)
    loss_kw_per_kvar: Floats  # (inverters,)


class VoltVarModel:
    """A feeder, its inverters and its days, with no randomised parameter.

    Attributes:
        config: The env's arguments.
        feeder: The network, in its base case.
        days: The solar and load profiles.
        nodes: The phases of the watched buses, as indices into ``feeder.nodes``.
        node_names: Their names, such as "675.2".
        bus_starts: Where each watched bus begins in `nodes`, and then the end.
        channel_starts: The same for the observed voltages, each a mean over its nodes.
        kw: Each inverter's real power in full sun.
        kva: Each inverter's rating.
    """

    family: ClassVar[Family] = VOLT_VAR
    horizon = STEPS_PER_DAY

    def __init__(self, config: VoltVarConfig) -> None:
        self.config = config
        own_shapes = config.uses_feeder_shapes
        self.feeder = feeder = load_feeder(
            config.feeder, config.inverters, config.buses, own_shapes
        )
        shapes = feeder.load_shapes
        self.days = build_days(
            config.solar, shapes.multipliers if shapes else config.load, config.split
        )
        count = self.days.load.shape[2]
        self.problem = (
            Problem(feeder, count, shapes.followed)
            if shapes
            else Problem.dealing_shapes(feeder, count)
        )

        phases = [list(feeder.nodes.phases(bus).values()) for bus in feeder.buses]
        self.nodes = np.concatenate(phases)
        self.node_names = tuple(feeder.nodes.names[node] for node in self.nodes)
        self.bus_starts = np.cumsum([0, *map(len, phases)])
        self.channel_starts = (
            np.arange(len(self.nodes) + 1) if config.per_phase else self.bus_starts
        )
        self.channel_names = self.node_names if config.per_phase else feeder.buses
        self.kw = np.array([inverter.kw for inverter in feeder.inverters])
        self.kva = np.array([inverter.kva for inverter in feeder.inverters])
        self.action_names = tuple(inverter.name for inverter in feeder.inverters)
        self.layout = Layout(terms(self), {"vars": self.action_names})
        self.observation_names = self.layout.observation_names

    @cached_property
    def native_fit(self) -> NativeFit:
        """Whether and how the native engine covers this feeder, with its controls held."""
        return fit_native(self.problem)

    @property
    def controls_active(self) -> bool:
        """Whether regulators or capacitors move by themselves during an episode."""
        return self.config.controls == "active" and bool(self.feeder.controls)

    def native_obstacle(self) -> str | None:
        """Say why the env cannot run on the native engine, if it cannot."""
        if self.controls_active:
            return f"it does not move {listing(self.feeder.controls)}; controls='frozen' holds them"
        return self.native_fit.obstacle

    def read(self, observations: ArrayLike) -> Reading:
        """Take a batch of observations apart."""
        rows, at = np.atleast_2d(np.asarray(observations, float)), self.layout.observed
        step = np.rint(rows[:, at["time_of_day"].start] * STEPS_PER_DAY).astype(np.intp)
        return Reading(rows[:, at["v_pu"]], rows[:, at["pv_share"]], step)

    def measure(self, node_values: Floats) -> Floats:
        """Average values at `nodes`, on the last axis, as the observation does."""
        sums = np.add.reduceat(node_values, self.channel_starts[:-1], axis=-1)
        return np.asarray(sums / np.diff(self.channel_starts))

    def buses_out_of_band(self, v_pu: Floats) -> int:
        """Count the watched buses that are out of band, given the voltage at each of `nodes`."""
        is_out = (v_pu < self.config.v_min_pu) | (v_pu > self.config.v_max_pu)
        return int(np.logical_or.reduceat(is_out, self.bus_starts[:-1]).sum())

    def action_limit(self, pv_share: Floats) -> Floats:
        """Return the largest action that each inverter can follow at this real power."""
        return np.asarray(np.sqrt(np.maximum(0.0, 1 - (pv_share * self.kw / self.kva) ** 2)))

    @cached_property
    def known_days(self) -> NDArray[np.int64]:
        """The solar and load rows of the days that forecasts may rest on: never the test days."""
        if self.config.split == "test":
            return np.delete(self.days.pairs, self.days.selected, axis=0)
        return self.days.pairs.take(self.days.selected, axis=0)

    @cached_property
    def typical_solar(self) -> Floats:
        """The mean solar day, (96,)."""
        return np.asarray(self.days.solar[self.known_days[:, 0]].mean(axis=0))

    @cached_property
    def typical_load(self) -> Floats:
        """Each load shape's mean day, (96, shapes)."""
        return np.asarray(self.days.load[np.unique(self.known_days[:, 1])].mean(axis=0))

    def sensitivities(self, step: int = 48, action: ArrayLike = 0.0) -> Sensitivities:
        """Return how voltages and losses respond to each inverter's vars on the typical day.

        Args:
            step: The interval, from 0 to 95. The default is noon.
            action: The action about which to linearise.
        """
        step = validation.integer("step", step, at_most=STEPS_PER_DAY - 1)
        actions = np.asarray(action, float)
        if actions.shape not in ((), self.kva.shape) or not (abs(actions) <= 1).all():
            raise ValueError(f"action must be {len(self.kva)} numbers from -1 to 1, not {actions}.")
        point = self.typical_point(step)
        limit = self.action_limit(point.pv_share)
        linear = Simulator(self, rows=1).linearize(point, np.clip(actions, -limit, limit))
        if np.isnan(linear.loss_kw[0]):
            raise ValueError(f"The power flow fails at step {step} with this action.")
        return Sensitivities(
            linear.v_pu[0],
            float(linear.loss_kw[0]),
            linear.dv_pu[0] / self.kva,
            linear.dloss_kw[0] / self.kva,
        )

    def typical_point(self, step: int) -> OperatingPoint:
        """Return the load and sun of one interval of the typical day, as a batch of one."""
        share = np.minimum(min(1.0, self.typical_solar[step]), self.kva / self.kw)
        return OperatingPoint(self.typical_load[None, step], share[None])
