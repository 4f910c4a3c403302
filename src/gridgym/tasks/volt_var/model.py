"""The nominal model: all that a Volt-VAR controller may know beforehand."""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.core.family import Family
from gridgym.core.layout import Layout
from gridgym.feeder.calendar import Calendar, plan_days
from gridgym.feeder.devices.groups import Devices, idle_inputs
from gridgym.feeder.devices.inverters import var_ranges
from gridgym.feeder.model import load_feeder
from gridgym.feeder.powerflow.backends import NativeFit, fit_native
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.services import Voltmeters
from gridgym.profiles import STEPS_PER_DAY
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.family import VOLT_VAR
from gridgym.tasks.volt_var.observations import terms
from gridgym.tasks.volt_var.simulator import Simulator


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
        node_names: The watched buses' voltages, such as "675.2", or "mill.1.2" between phases.
        watched: How to read those off the nodes' voltages, bus by bus.
        channel_starts: Where each observed voltage, a mean, begins among them; and then the end.
        kw: Each inverter's real power in full sun.
        kva: Each inverter's rating.
    """

    family: ClassVar[Family] = VOLT_VAR
    horizon = STEPS_PER_DAY

    def __init__(self, config: VoltVarConfig) -> None:
        self.config = config
        self.feeder = feeder = load_feeder(config.feeder_request)
        self.problem, self.calendar = plan_days(
            Problem(feeder), config.solar, config.load, config.split
        )
        self.days = self.calendar.days

        services = [feeder.services.at(bus) for bus in feeder.buses]
        self.watched = Voltmeters.of(services)
        self.node_names = tuple(service.name for own in services for service in own)
        self.channel_starts = (
            np.arange(len(self.node_names) + 1) if config.per_phase else self.watched.starts
        )
        self.channel_names = self.node_names if config.per_phase else feeder.buses
        self.kw = np.array([inverter.kw for inverter in feeder.inverters])
        self.kva = np.array([inverter.kva for inverter in feeder.inverters])
        self.action_names = tuple(inverter.name for inverter in feeder.inverters)
        self.layout = Layout(terms(self), {"vars": self.action_names})
        self.observation_names = self.layout.observation_names

    @cached_property
    def native_fit(self) -> NativeFit:
        """Whether and how the native engine covers this feeder."""
        return fit_native(self.problem)

    def read(self, observations: ArrayLike) -> Reading:
        """Take a batch of observations apart."""
        rows, at = np.atleast_2d(np.asarray(observations, float)), self.layout.observed
        step = np.rint(rows[:, at["time_of_day"].start] * STEPS_PER_DAY).astype(np.intp)
        return Reading(rows[:, at["v_pu"]], rows[:, at["pv_share"]], step)

    def measure(self, node_values: Floats) -> Floats:
        """Average values for `node_names`, on the last axis, as the observation does."""
        sums = np.add.reduceat(node_values, self.channel_starts[:-1], axis=-1)
        return np.asarray(sums / np.diff(self.channel_starts))

    def buses_out_of_band(self, v_pu: Floats) -> int:
        """Count the watched buses that are out of band, given the voltages of `node_names`."""
        is_out = (v_pu < self.config.v_min_pu) | (v_pu > self.config.v_max_pu)
        return int(np.logical_or.reduceat(is_out, self.watched.starts[:-1]).sum())

    def var_range(self, pv_share: Floats) -> Floats:
        """Return each inverter's own, least and most kvar at this real power, on a first axis."""
        kw = np.atleast_2d(pv_share * self.kw)
        kvar = np.empty((3, *kw.shape))
        var_ranges(self._typical_devices.inverters.units, np.ascontiguousarray(kw), kvar)
        return kvar.reshape(3, *np.shape(pv_share * self.kw))

    def action_range(self, pv_share: Floats) -> tuple[Floats, Floats]:
        """Return the lowest and the highest action that each inverter can follow at this power."""
        own, low, high = self.var_range(pv_share) / self.kva
        return np.maximum(-1.0, low - own), np.minimum(1.0, high - own)

    def action_limit(self, pv_share: Floats) -> Floats:
        """Return the largest action that each inverter can follow in either direction."""
        low, high = self.action_range(pv_share)
        return np.minimum(-low, high)

    @cached_property
    def known_days(self) -> NDArray[np.int64]:
        """The days that forecasts may rest on: never the test days."""
        if self.config.split == "test":
            return np.delete(np.arange(len(self.days.pairs)), self.days.selected)
        return self.days.selected

    def devices(self, calendar: Calendar, rows: int) -> Devices:
        """Return the devices of a batch for `idle_inputs`, at nominal scales on the first day."""
        slots = np.arange(self.feeder.grid.node_count)
        devices = Devices.build(self.problem, calendar, self.layout, slots, rows)
        devices.schedule.episodes["solar_scale"] = devices.schedule.episodes["load_scale"] = 1.0
        return devices

    @cached_property
    def _typical_devices(self) -> Devices:
        return self.devices(self.calendar.averaged(self.known_days), rows=1)

    @cached_property
    def typical_inputs(self) -> Floats:
        """The power flow's inputs through the mean of the known days with no action, by step."""
        devices, actions = self._typical_devices, len(self.action_names)
        return np.array(
            [idle_inputs(devices, self.problem, actions, step)[0] for step in range(self.horizon)]
        )

    @cached_property
    def typical_pv_share(self) -> Floats:
        """Each inverter's real power in those, as the observation has it, (steps, inverters)."""
        kw = self.typical_inputs[:, self.problem.unit_inputs[: len(self.kw), 0]]
        return np.asarray(np.divide(kw, self.kw, out=np.zeros_like(kw), where=self.kw > 0))

    def inputs_at(self, step: Indices, pv_share: Floats) -> Floats:
        """Return the typical inputs of each row's step, under the sun that `pv_share` shows."""
        inputs, held = self.typical_inputs[step], len(self.kw)
        kw_inputs, kvar_inputs = self.problem.unit_inputs[: len(self.feeder.plants)].T
        if len(kw_inputs) > held:
            typical_kw = self.typical_pv_share[step] @ self.kw
            sun = np.divide(
                pv_share @ self.kw, typical_kw, np.ones(len(step)), where=typical_kw > 0
            )
            most_kw = [min(plant.most_kw, plant.kva) for plant in self.feeder.plants[held:]]
            inputs[:, kw_inputs[held:]] = np.minimum(
                sun[:, None] * inputs[:, kw_inputs[held:]], most_kw
            )
        inputs[:, kw_inputs[:held]] = pv_share * self.kw
        inputs[:, kvar_inputs[:held]] = self.var_range(pv_share)[0]
        return inputs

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
        actions = np.clip(actions, *self.action_range(self.typical_pv_share[None, step]))
        linear = Simulator(self, rows=1).linearize(self.typical_inputs[None, step], actions)
        if np.isnan(linear.loss_kw[0]):
            raise ValueError(f"The power flow fails at step {step} with this action.")
        return Sensitivities(
            linear.v_pu[0],
            float(linear.loss_kw[0]),
            linear.dv_pu[0] / self.kva,
            linear.dloss_kw[0] / self.kva,
        )
