"""The Volt-VAR task."""

import numpy as np

from gridgym.core import lanes, validation
from gridgym.core.batch import Batch, Rows
from gridgym.core.parameters import Choice, ParameterSpace, Quantity, Values
from gridgym.core.task import Task
from gridgym.feeder.devices.droop import Droop
from gridgym.feeder.devices.inverters import Inverters
from gridgym.feeder.devices.schedule import Schedule
from gridgym.feeder.errors import FeederError
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.opendss import OpenDSSEngine
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.interval import Devices, Terms, run_interval
from gridgym.tasks.volt_var.model import VoltVarModel
from gridgym.tasks.volt_var.observations import Sensors
from gridgym.tasks.volt_var.rewards import INFO_NAMES, Rewards

SOLAR_SCALE, LOAD_SCALE, DAY, FIRST_FACTOR = range(4)  # columns of `parameter_space`


class VoltVarTask(Task):
    """A day of 15-minute intervals on a feeder. `VoltVarEnv` gives the definition."""

    config_type = VoltVarConfig
    flag_name = "converged"
    nominal_model: VoltVarModel

    def __init__(self, config: VoltVarConfig, rows: int, threads: int) -> None:
        self.nominal_model = model = VoltVarModel(config)
        if not model.action_names:
            raise FeederError(
                "The feeder has no PVSystem to control. List some inverters: "
                "inverters=[{'bus': ..., 'kw': ..., 'kva': ...}]."
            )
        self.info_entries = {name: entry for entry, name in enumerate(INFO_NAMES)}
        self.parameters = parameter_space(model)
        channels, entries = len(model.channel_names), len(model.observation_names)

        validation.fits_in_memory(
            f"A batch of {rows:,} envs", 4.0 * rows * (entries + config.delay_steps * channels)
        )
        self.engine = _engine(model, rows, threads)
        self.batch = Batch.allocate(rows, len(model.action_names), entries, len(self.info_entries))
        padded, workers = len(self.batch.active), min(threads, lanes.block_count(rows))
        self.devices = Devices(
            Schedule.build(model.problem, model.days, padded),
            Inverters.build(model.problem, model.layout.driven["vars"].start, padded),
            Droop.build(self.engine, config.local_control is not None),
        )
        terms = Terms(
            self.engine.slots[model.nodes].astype(np.uint32),
            lanes.zeros(workers, len(model.nodes)),
            Rewards.build(model),
            Sensors.build(model, padded, workers),
        )
        self._start = self.engine.bind(run_interval, True, self.batch, self.devices, terms)
        self._step = self.engine.bind(run_interval, False, self.batch, self.devices, terms)

    def start(self, rows: Rows, values: Values) -> None:
        episodes = self.devices.schedule.episodes
        days = self.nominal_model.days.pairs[values[:, DAY].astype(np.intp)]
        episodes["solar_scale"][rows] = values[:, SOLAR_SCALE]
        episodes["load_scale"][rows] = values[:, LOAD_SCALE]
        episodes["solar_day"][rows], episodes["load_day"][rows] = days.T
        self.engine.reset(rows, values[:, FIRST_FACTOR:])
        self._start()

    def step(self) -> None:
        self._step()

    def local_columns(self, device: str) -> list[int]:
        model = self.nominal_model
        bus = model.feeder.inverters[model.action_names.index(device)].bus
        if bus not in model.feeder.buses:
            raise ValueError(f"{device} cannot observe its own voltage: add {bus!r} to buses.")
        return super().local_columns(device)

    def close(self) -> None:
        self.engine.close()


def parameter_space(model: VoltVarModel) -> ParameterSpace:
    """Return the hidden parameters of an episode on `model`."""
    grid = model.feeder.grid
    return ParameterSpace(
        Quantity("solar_scale", at_least=0),
        Quantity("load_scale", at_least=0),
        Choice("day", range(len(model.days.pairs)), model.days.selected),
        Quantity("line_length", labels=grid.lines, above=0),
        Quantity("capacitor_rating", labels=grid.capacitors, at_least=0),
    )


def _engine(model: VoltVarModel, rows: int, threads: int) -> Engine:
    if model.config.backend != "opendss":
        obstacle = model.native_obstacle()
        if obstacle is None:
            return model.native_fit.engine(rows, threads)
        if model.config.backend == "native":
            raise FeederError(
                f"The native engine cannot run this feeder: {obstacle}. Use backend='auto'."
            )
    return OpenDSSEngine(model.problem, rows, model.controls_active)
