"""A task on detailed machines, as the runner sees it."""

import math

import numpy as np

from gridgym.core import validation
from gridgym.core.batch import Batch, Rows
from gridgym.core.compiled import SharedCall
from gridgym.core.lanes import LANES, block_count
from gridgym.core.parameters import Sampler, Values
from gridgym.core.task import Task
from gridgym.tasks.stability.model import LONGEST_DELAY_S, StabilityModel
from gridgym.tasks.stability.step import FIRST_ENTRY, NORMAL_QUANTILES, Rules, Sensing, step


class StabilityTask(Task):
    """Runs the diagram of its nominal model, which holds all that is particular to a family."""

    nominal_model: StabilityModel
    is_noisy = True
    traced_entries = 1  # a frame is drawn from `info`, which is kept only along with some

    def __init__(self, model: StabilityModel, rows: int, threads: int) -> None:
        self.nominal_model, self.parameters = model, model.parameter_space
        self.info_entries, plant, blocks = model.info_entries, model.plant, block_count(rows)
        sensors = len(model.sensors)
        sizes = (
            len(plant.inputs),
            len(model.observation_names),
            len(plant.outputs) - FIRST_ENTRY - sensors,
        )
        past_shape = math.ceil(LONGEST_DELAY_S / model.dt_s) + 2, sensors
        switchings = model.switchings(np.zeros((1, self.parameters.width))).size

        one_block = (*Batch.allocate(LANES, *sizes), *plant.allocate(1, switchings, threads=0))
        block_bytes = sum(array.nbytes for array in one_block) + 8 * LANES * math.prod(past_shape)
        validation.fits_in_memory(f"{rows:,} envs", blocks * block_bytes)
        self.batch = Batch.allocate(rows, *sizes)
        self._rows = plant.allocate(blocks, switchings, min(threads, blocks))
        self._sensing = Sensing(
            np.zeros((rows, *past_shape)), np.zeros(rows), np.zeros(rows), np.zeros(1, bool)
        )
        inputs, outputs = plant.inputs.astype(np.uint32), plant.outputs.astype(np.uint32)
        rules = Rules(model.dt_s, inputs, outputs, model.sensors, NORMAL_QUANTILES)
        arguments = self.batch, rules, plant.equations, self._rows, self._sensing
        self._step = SharedCall(step, *arguments, blocks=blocks, threads=threads)

    def start(self, rows: Rows, values: Values) -> None:
        model, (block, lane) = self.nominal_model, np.divmod(rows, LANES)
        inertias = np.ones((len(rows), len(model.case.devices)))
        inertias[:, model.swinging] = values[:, self.parameters.columns["inertia"]]
        rests = model.loadings.rests(model.column(values, "loading"))
        model.plant.prepare(self._rows, rows, rests, inertias)
        for name, register in model.settings.items():
            self._rows.registers[block, register, lane] = model.column(values, name)
        self._rows.switchings[block, lane] = model.switchings(values)
        self._sensing.delay_steps[rows] = (model.column(values, "delay_s") / model.dt_s).round(9)
        self._sensing.noise[rows] = model.column(values, "noise")
        self._sensing.is_start[0] = True
        self._step()

    def step(self) -> None:
        self._sensing.is_start[0] = False
        self._step()

    def check_ranges(self, sampler: Sampler) -> None:
        self.check_values(np.stack([sampler.low, sampler.high]))

    def check_values(self, values: Values) -> None:
        loadings = self.nominal_model.column(values, "loading")
        self.nominal_model.loadings.cover(loadings.min(), loadings.max())
