"""The fault task, as the runner sees it."""

import numpy as np

from gridgym.core import validation
from gridgym.core.batch import Batch, Rows
from gridgym.core.compiled import SharedCall
from gridgym.core.lanes import LANES, block_count
from gridgym.core.parameters import Sampler, Values
from gridgym.core.task import Task
from gridgym.dynamics.classical.equilibrium import EquilibriumSolver
from gridgym.dynamics.classical.integrator import Swing
from gridgym.tasks.swing import parameters, state
from gridgym.tasks.swing.config import FaultConfig
from gridgym.tasks.swing.model import SwingModel
from gridgym.tasks.swing.reward import worst_reward
from gridgym.tasks.swing.start import start
from gridgym.tasks.swing.state import Episodes, Rules
from gridgym.tasks.swing.step import step

_PER_MACHINE_INFO = {"physics_residual": state.RESIDUAL, "p_m_pu": state.P_M, "p_e_pu": state.P_E}


class FaultTask(Task):
    """Keep machines in step through a fault, and bring them to rest after it."""

    config_type = FaultConfig
    flag_name = "fault_on"

    nominal_model: SwingModel

    def __init__(self, config: FaultConfig, rows: int, threads: int) -> None:
        self.nominal_model = model = SwingModel(config)
        self.parameters = model.parameter_space
        case, n, blocks = model.case, model.case.machines, block_count(rows)

        self.traced_entries = 2 * n
        self.info_entries = {
            "cost": state.COST,
            "damping_ratio": state.DAMPING_RATIO,
            "out_of_step": state.OUT_OF_STEP,
            "extreme_frequency_hz": state.EXTREME_FREQUENCY,
        }
        for name, run in _PER_MACHINE_INFO.items():
            first = state.FIRST_PER_MACHINE + run * n
            self.info_entries[name] = first if n == 1 else slice(first, first + n)
        sizes = (
            n,
            len(model.observation_names),
            state.FIRST_PER_MACHINE + len(state.PER_MACHINE) * n,
        )

        one_block = (
            *Batch.allocate(LANES, *sizes),
            *Swing.allocate(1, n),
            *Episodes.allocate(1, n),
        )
        validation.fits_in_memory(f"{rows:,} envs", blocks * sum(a.nbytes for a in one_block))
        self.batch = Batch.allocate(rows, *sizes)
        self._values = parameters.completed(case, np.empty((blocks * LANES, 0)))
        rules, batch = _rules(config, model), self.batch
        swing, episodes = Swing.allocate(blocks, n), Episodes.allocate(blocks, n)
        solvers = EquilibriumSolver.allocate(case, min(threads, blocks))
        sharing = {"blocks": blocks, "threads": threads}
        self._start = SharedCall(
            start, batch, self._values, rules, swing, episodes, solvers, **sharing
        )
        self._step = SharedCall(step, batch, rules, model.equation, swing, episodes, **sharing)

    def start(self, rows: Rows, values: Values) -> None:
        self._values[rows, : values.shape[1]] = values
        self._start()

    def step(self) -> None:
        self._step()

    def check_ranges(self, sampler: Sampler) -> None:
        self.check_values(parameters.spanning_values(sampler))

    def check_values(self, values: Values) -> None:
        parameters.rest_points(self.nominal_model.case, values)


def _rules(config: FaultConfig, model: SwingModel) -> Rules:
    return Rules(
        inertia=model.case.inertia,
        unit_damping=model.case.unit_damping,
        centre_weights=model.case.centre_weights,
        infinite_bus=model.case.infinite_bus,
        frequency_hz=model.frequency_hz,
        omega_n_rad_s=model.omega_n_rad_s,
        dt_s=model.dt_s,
        fault_onset_s=model.fault_onset_s,
        first_control_step=model.first_control_step,
        horizon=model.horizon,
        speed_limit=float(model.speed_limit),
        worst_reward=worst_reward(model.speed_limit),
        rewards_the_mean=config.reward == "paper",
    )
