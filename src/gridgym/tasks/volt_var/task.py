"""The Volt-VAR task."""

import numpy as np

from gridgym.core import lanes, streams, validation
from gridgym.core.arrays import Floats
from gridgym.core.batch import Batch, Rows
from gridgym.core.lanes import LANES
from gridgym.core.parameters import Choice, ParameterSpace, Quantity, Values
from gridgym.core.task import Task
from gridgym.feeder.errors import FeederError
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.opendss import OpenDSSEngine
from gridgym.tasks.volt_var import kernels
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.droop import Droop
from gridgym.tasks.volt_var.model import VoltVarModel

_LEAST_LOAD_SHARE = 0.01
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
        self.info_entries = {name: entry for entry, name in enumerate(kernels.INFO_NAMES)}
        self.parameters = parameter_space(model)
        channels, entries = len(model.channel_names), len(model.observation_names)

        validation.fits_in_memory(
            f"A batch of {rows:,} envs", 4.0 * rows * (entries + config.delay_steps * channels)
        )
        self.engine = _engine(model, rows, threads)
        self.batch = Batch.allocate(rows, len(model.action_names), entries, len(self.info_entries))
        self._supply = self._make_supply()
        parts = (
            self.batch,
            self._supply,
            self._make_droop(),
            self._make_score(),
            self._make_sensors(threads),
        )
        self._start = self.engine.bind(kernels.run_interval, True, *parts)
        self._step = self.engine.bind(kernels.run_interval, False, *parts)

    def start(self, rows: Rows, values: Values) -> None:
        episodes = self._supply.episodes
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

    def node_voltages(self) -> dict[str, Floats]:
        """Return each node's voltage magnitude in pu, for every row. A failed row has zeros."""
        names = self.nominal_model.feeder.nodes.names[1:]
        v_pu = abs(self.engine.voltages(np.arange(1, 1 + len(names))))
        v_pu[~self.batch.flag[: len(v_pu)]] = 0.0
        return dict(zip(names, v_pu.T, strict=True))

    def inverter_kvar(self) -> Floats:
        """Return the vars that each inverter injects, (rows, inverters)."""
        first = self.nominal_model.problem.first_kvar
        return self.engine.inputs()[:, first : first + len(self.nominal_model.kva)]

    def close(self) -> None:
        self.engine.close()

    def _make_supply(self) -> kernels.Supply:
        model = self.nominal_model
        plants = [(plant.kw, plant.kva, plant.kvar_per_kw) for plant in model.feeder.plants]
        return kernels.Supply(
            solar=model.days.solar,
            load=model.days.load,
            plants=np.array(plants, kernels.PLANT),
            episodes=np.zeros(len(self.batch.active), kernels.EPISODE),
        )

    def _make_droop(self) -> Droop:
        model = self.nominal_model
        phases = [inverter.phases(model.feeder.nodes) for inverter in model.feeder.inverters]
        is_on = model.config.local_control is not None
        blocks = len(self.batch.active) // LANES if is_on else 0
        return Droop(
            on=is_on,
            first_kvar=model.problem.first_kvar,
            kva=model.kva,
            slots=self.engine.slots[np.concatenate(phases)].astype(np.uint32),
            starts=np.cumsum([0, *map(len, phases)], dtype=np.uint32),
            offset=lanes.zeros(blocks, len(phases)),
            limit=lanes.zeros(blocks, len(phases)),
            residual=lanes.zeros(blocks, len(phases)),
            relaxation=np.zeros(blocks * LANES),
        )

    def _make_score(self) -> kernels.Score:
        model, config = self.nominal_model, self.nominal_model.config
        rated_kw = float(abs(model.feeder.loads.kva.real).sum())
        return kernels.Score(
            slots=self.engine.slots[model.nodes].astype(np.uint32),
            bus_starts=model.bus_starts.astype(np.uint32),
            v_min_pu=float(config.v_min_pu),
            v_max_pu=float(config.v_max_pu),
            alpha=float(config.alpha),
            beta=float(config.beta),
            least_load_kw=_LEAST_LOAD_SHARE * rated_kw or 1.0,
        )

    def _make_sensors(self, threads: int) -> kernels.Sensors:
        config, channels = self.nominal_model.config, len(self.nominal_model.channel_names)
        rows = len(self.batch.active)
        return kernels.Sensors(
            per_phase=config.per_phase,
            noise_pu=float(config.voltage_noise_pu),
            noise_stream=streams.stream("voltage_noise", 1)[0],
            past=np.zeros((rows, config.delay_steps, channels), np.float32),
            readings=lanes.zeros(min(threads, rows // LANES), channels),
        )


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
