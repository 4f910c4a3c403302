"""The reward of Mahapatra et al. (Eq. 7): nearness to the equilibrium, and the damping ratio."""

import math

from gridgym.core.compiled import inline
from gridgym.core.lane_math import clip, log, maximum, store_where
from gridgym.core.lanes import Lanes, imag, load, real, splat, sqrt, where
from gridgym.dynamics.classical.integrator import Swing
from gridgym.tasks.swing.model import ANGLE_LIMIT_RAD
from gridgym.tasks.swing.state import Episodes, Rules

DAMPING_RATIO_WEIGHT = 0.1
_ENERGY_FLOOR = 1e-4  # as a share of the energy at clearing
_NO_ENERGY = 1e-10  # at clearing: anything less is rounding error


def worst_reward(speed_limit: float) -> float:
    """Return a reward that no step in synchronism falls below."""
    return -math.hypot(ANGLE_LIMIT_RAD, speed_limit) - DAMPING_RATIO_WEIGHT


@inline
def distance(rules: Rules, episodes: Episodes, block: int, active: Lanes) -> Lanes:
    """‖s − s_eq‖ / √machines, where s is the newest state or the mean of all so far."""
    state, state_sum, n = episodes.state[block], episodes.state_sum[block], len(rules.inertia)
    squares = splat(0.0)
    for entry in range(2 * n):
        error = load(state, entry)
        if rules.rewards_the_mean:
            store_where(active, state_sum, entry, load(state_sum, entry) + error)
            error = load(state_sum, entry) / (load(episodes.steps, block) + 1.0)
        if entry < n:
            target = load(episodes.target_angle[block], entry)
            error -= target - load(episodes.rest_angle[block], entry)
        squares += error * error
    return sqrt(squares * (1.0 / n))


@inline
def transient_energy(swing: Swing, episodes: Episodes, block: int) -> Lanes:
    """The energy about the equilibrium after the fault.

    That of a tie to the infinite bus is exact. Between machines it is that of the linearisation,
    because on a lossy network the exact energy depends on the path.
    """
    angle, target = swing.angle[block], episodes.target_angle[block]
    n, pair, energy = len(angle), 0, splat(0.0)
    for i in range(n):
        speed, error = load(swing.speed[block], i), load(angle, i) - load(target, i)
        energy += 0.5 * speed * speed / load(swing.inverse_inertia[block], i)
        p_peak = imag(load(swing.cleared[block], i * (n + 1) + n))
        now, at_rest = load(swing.phasors[block], i), load(episodes.target_phasor[block], i)
        energy += p_peak * (real(at_rest) - real(now) - imag(at_rest) * error)
        for j in range(i):
            stretch = error - (load(angle, j) - load(target, j))
            energy += 0.5 * load(episodes.springs[block], pair) * stretch * stretch
            pair += 1
    return energy


@inline
def damping_ratio(
    rules: Rules, swing: Swing, episodes: Episodes, block: int, active: Lanes
) -> Lanes:
    """ζ, from the decay of the transient energy since the first sample after clearing."""
    now_s, energy = load(swing.time_s, block), transient_energy(swing, episodes, block)
    first = (now_s >= load(swing.clearing_s, block)) & (now_s < load(episodes.cleared_s, block))
    store_where(active & first, episodes.cleared_s, block, now_s)
    store_where(active & first, episodes.cleared_energy, block, energy)
    elapsed_s = now_s - load(episodes.cleared_s, block)
    cleared_energy = load(episodes.cleared_energy, block)

    floor = _ENERGY_FLOOR * cleared_energy
    # `log` is for numbers near 1, such as the sixteenth root.
    decay = 16.0 * log(sqrt(sqrt(sqrt(sqrt(cleared_energy / maximum(energy, floor))))))
    ratio = clip(decay / (2.0 * rules.omega_n_rad_s * elapsed_s), -1.0, 1.0)
    held = load(episodes.floor_ratio, block)
    ratio = where((energy <= floor) & (held > 0.0), held, ratio)
    ratio = where(cleared_energy > _NO_ENERGY, ratio, 0.0)
    if rules.infinite_bus:  # the unstable equilibria are at ±π − δ_eq
        for i in range(len(rules.inertia)):
            angles = load(swing.angle[block], i) + load(episodes.target_angle[block], i)
            ratio = where(abs(angles) > math.pi, -1.0, ratio)
    ratio = where(elapsed_s > 0.0, ratio, 0.0)
    store_where(active, episodes.floor_ratio, block, where(energy <= floor, ratio, -1.0))
    return ratio
