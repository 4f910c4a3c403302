"""The kernel that takes a step: actions, swing, observation, reward and info."""

import math

from gridgym.core.arrays import Floats
from gridgym.core.batch import Batch
from gridgym.core.compiled import Share, inline, kernel
from gridgym.core.lane_math import clip, mark_where, maximum, minimum, store_where
from gridgym.core.lanes import LANES, Lanes, any_lane, load, splat, store, where
from gridgym.dynamics.classical.integrator import Swing, advance
from gridgym.dynamics.security import FREQUENCY_BAND, MOST_SPREAD_RAD
from gridgym.tasks.swing.model import ANGLE_LIMIT_RAD, HOLD_ACTION
from gridgym.tasks.swing.residual import Equation, write_residual
from gridgym.tasks.swing.reward import DAMPING_RATIO_WEIGHT, damping_ratio, distance
from gridgym.tasks.swing.state import (
    COST,
    DAMPING_RATIO,
    EXTREME_FREQUENCY,
    FIRST_PER_MACHINE,
    OUT_OF_STEP,
    P_E,
    P_M,
    RESIDUAL,
    Episodes,
    Rules,
)


@kernel
def step(
    batch: Batch, rules: Rules, equation: Equation, swing: Swing, episodes: Episodes, share: Share
) -> None:
    """Step the active rows."""
    n, info = len(rules.inertia), batch.info
    for block in range(share.first_block, share.end_block):
        active = load(batch.active, block)
        if not any_lane(active):
            continue
        angle, speed, p_m = swing.angle[block], swing.speed[block], swing.p_m[block]
        last_speed, residual = episodes.last_speed[block], episodes.residual[block]
        for row in range(block * LANES, (block + 1) * LANES):
            if batch.active[row] and batch.step_index[row] >= rules.first_control_step:
                for i in range(n):
                    factor = (batch.actions[row, i] + 1.0) / (HOLD_ACTION + 1.0)
                    p_m[i, row % LANES] = factor * episodes.rest_power[block, i, row % LANES]
        for i in range(n):
            store(last_speed, i, load(speed, i))

        steps = load(episodes.steps, block) + where(active, 1.0, 0.0)
        store(episodes.steps, block, steps)
        from_s = load(swing.time_s, block)
        until_s = where(active, steps * rules.dt_s, from_s)
        advance(swing, block, until_s)

        lost = _observe(rules, swing, episodes, block)
        ratio = where(lost, -1.0, damping_ratio(rules, swing, episodes, block, active))
        reward = DAMPING_RATIO_WEIGHT * ratio - distance(rules, episodes, block, active)
        # Charged as the worst of steps from here to the horizon, so that ending never pays.
        penalty = rules.worst_reward * (rules.horizon + 1 - steps)
        store_where(active, batch.reward, block, where(lost, penalty, reward))
        mark_where(active, batch.terminated, block, lost)

        onset_s, clearing_s = load(swing.onset_s, block), load(swing.clearing_s, block)
        fault_on = maximum(from_s, onset_s) < minimum(until_s, clearing_s)
        mark_where(active, batch.flag, block, fault_on)
        deviation_hz = _extreme(speed) * (0.5 / math.pi)
        insecure = lost | (abs(deviation_hz) > FREQUENCY_BAND * rules.frequency_hz)
        store_where(active, info[COST], block, where(insecure, 1.0, 0.0))
        store_where(active, info[OUT_OF_STEP], block, where(lost, 1.0, 0.0))
        store_where(active, info[EXTREME_FREQUENCY], block, rules.frequency_hz + deviation_hz)
        store_where(active, info[DAMPING_RATIO], block, ratio)
        write_residual(equation, last_speed, angle, speed, p_m, swing.phasors[block], residual)
        for i in range(n):
            entry = FIRST_PER_MACHINE + i
            store_where(active, info[entry + RESIDUAL * n], block, load(residual, i))
            store_where(active, info[entry + P_M * n], block, load(p_m, i))
            store_where(active, info[entry + P_E * n], block, load(swing.p_e[block], i))

        older = batch.observation.shape[1] - 2 * n
        for row in range(block * LANES, (block + 1) * LANES):
            if batch.active[row]:
                for entry in range(older):
                    batch.observation[row, entry] = batch.observation[row, entry + 2 * n]
                for entry in range(2 * n):
                    batch.observation[row, older + entry] = episodes.state[
                        block, entry, row % LANES
                    ]


@inline
def _observe(rules: Rules, swing: Swing, episodes: Episodes, block: int) -> Lanes:
    """Write the newest state, and return the rows whose angles have spread over half a turn."""
    angle, state, n = swing.angle[block], episodes.state[block], len(rules.inertia)
    centre = splat(0.0)
    for i in range(n):
        centre += rules.centre_weights[i] * load(angle, i)
    lowest = highest = splat(0.0)  # the centre, where an infinite bus would be
    for i in range(n):
        own = load(angle, i) - centre
        lowest, highest = minimum(lowest, own), maximum(highest, own)
        moved = own - load(episodes.rest_angle[block], i)
        speed = load(swing.speed[block], i) * (1.0 / rules.omega_n_rad_s)
        store(state, i, clip(moved, -ANGLE_LIMIT_RAD, ANGLE_LIMIT_RAD))
        store(state, n + i, clip(speed, -rules.speed_limit, rules.speed_limit))
    return highest - lowest > MOST_SPREAD_RAD


@inline
def _extreme(values: Floats) -> Lanes:
    """The value that is furthest from zero."""
    extreme = splat(0.0)
    for i in range(len(values)):
        extreme = where(abs(load(values, i)) > abs(extreme), load(values, i), extreme)
    return extreme
