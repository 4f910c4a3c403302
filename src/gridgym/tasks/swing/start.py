"""The kernel that begins episodes. Few rows begin at once, so it takes them one by one."""

import math

import numpy as np

from gridgym.core.batch import Batch
from gridgym.core.compiled import Share, inline, kernel
from gridgym.core.lanes import LANES
from gridgym.core.parameters import Values
from gridgym.dynamics.classical.equilibrium import EquilibriumSolver, own_solver, settle
from gridgym.dynamics.classical.integrator import Swing, longest_substep_s, put_coupling
from gridgym.dynamics.classical.network import NONE, assemble, reduce
from gridgym.tasks.swing.config import TIME_TOLERANCE_S
from gridgym.tasks.swing.parameters import (
    DAMPING,
    FAULT_BUS,
    FAULT_CYCLES,
    INERTIA,
    LOADING,
    REACTANCE,
    TRIP_LINE,
)
from gridgym.tasks.swing.state import (
    EXTREME_FREQUENCY,
    FIRST_PER_MACHINE,
    P_E,
    P_M,
    Episodes,
    Rules,
)


@kernel
def start(
    batch: Batch,
    values: Values,
    rules: Rules,
    swing: Swing,
    episodes: Episodes,
    solvers: EquilibriumSolver,
    share: Share,
) -> None:
    """Put each active row at the equilibrium of its `values`, with its fault to come."""
    solver = own_solver(solvers, share.worker)
    n = len(rules.inertia)
    for row in range(share.first_block * LANES, share.end_block * LANES):
        if not batch.active[row]:
            continue
        block, lane = row // LANES, row % LANES
        reactance, loading = values[row, REACTANCE], values[row, LOADING]

        settle(solver, reactance, loading, NONE)
        put_coupling(solver.coupling, swing.coupling[block], lane)
        substep_s = math.inf
        for i in range(n):
            at = block, i, lane
            swing.angle[at] = episodes.rest_angle[at] = solver.solution[i]
            swing.p_m[at] = episodes.rest_power[at] = solver.solution[n] * solver.dispatch_pu[i]
            swing.speed[at] = 0.0
            inverse_inertia = 1.0 / (values[row, INERTIA] * rules.inertia[i])
            decay_rate = values[row, DAMPING] * rules.unit_damping[i] * inverse_inertia
            swing.inverse_inertia[at], swing.decay_rate[at] = inverse_inertia, decay_rate
            longest_s = longest_substep_s(solver.coupling, i, inverse_inertia, decay_rate)
            substep_s = min(substep_s, longest_s)

        open_branch = int(values[row, TRIP_LINE]) - 1
        if open_branch != NONE:
            settle(solver, reactance, loading, open_branch)
        put_coupling(solver.coupling, swing.cleared[block], lane)
        _aim(episodes, block, lane, solver)

        assemble(solver.network, reactance, loading, NONE, solver.matrix)
        reduce(solver.network, int(values[row, FAULT_BUS]), solver.matrix, solver.coupling)
        put_coupling(solver.coupling, swing.faulted[block], lane)

        clearing_s = rules.fault_onset_s + values[row, FAULT_CYCLES] / rules.frequency_hz
        swing.onset_s[block, lane] = _snapped(rules.fault_onset_s, rules.dt_s)
        swing.clearing_s[block, lane] = _snapped(clearing_s, rules.dt_s)
        swing.time_s[block, lane], swing.substep_s[block, lane] = 0.0, substep_s

        for entry in range(batch.observation.shape[1]):
            batch.observation[row, entry] = 0.0
        for entry in range(len(batch.info)):
            batch.info[entry, row] = 0.0
        batch.info[EXTREME_FREQUENCY, row] = rules.frequency_hz
        for i in range(n):
            batch.info[FIRST_PER_MACHINE + P_M * n + i, row] = swing.p_m[block, i, lane]
            batch.info[FIRST_PER_MACHINE + P_E * n + i, row] = swing.p_m[block, i, lane]
        batch.flag[row] = False


@inline
def _aim(episodes: Episodes, block: int, lane: int, solver: EquilibriumSolver) -> None:
    """Give a row's reward a clean memory, and the solver's equilibrium as its target."""
    n, pair = len(solver.dispatch_pu), 0
    for i in range(n):
        episodes.target_angle[block, i, lane] = solver.solution[i]
        episodes.target_phasor[block, i, 0, lane] = solver.phasors[i].real
        episodes.target_phasor[block, i, 1, lane] = solver.phasors[i].imag
        episodes.state_sum[block, i, lane] = episodes.state_sum[block, n + i, lane] = 0.0
        for j in range(i):
            episodes.springs[block, pair, lane] = -0.5 * (solver.system[i, j] + solver.system[j, i])
            pair += 1
    episodes.steps[block, lane], episodes.cleared_s[block, lane] = 0.0, math.inf
    episodes.cleared_energy[block, lane], episodes.floor_ratio[block, lane] = 0.0, -1.0


@inline
def _snapped(time_s: float, dt_s: float) -> float:
    """The time of a sample, if rounding alone parts `time_s` from it."""
    sample_s = float(np.rint(time_s / dt_s)) * dt_s
    return sample_s if abs(sample_s - time_s) < TIME_TOLERANCE_S else time_s
