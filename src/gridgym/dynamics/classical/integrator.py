"""The swing equations M δ'' + D δ' + P_e(δ) = P_m, for any number of machines, on lanes.

The method is SRKN₁₁ᵇ, the sixth-order splitting of Blanes and Moan (J. Comput. Appl. Math. 142,
2002). It alternates kicks to the speeds with coasting, and being symplectic it adds no damping of
its own. Each row takes its own substeps, which land exactly on its fault's onset and clearing.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gridgym.core import lanes
from gridgym.core.arrays import Complexes, Floats
from gridgym.core.compiled import inline
from gridgym.core.lane_math import dot, minimum, phasor, polynomial, store_where
from gridgym.core.lanes import Lanes, any_lane, load, store, where

_OUTER_KICKS = (
    0.0414649985182624,
    0.198128671918067,
    -0.0400061921041533,
    0.0752539843015807,
    -0.0115113874206879,
)
_OUTER_COASTS = (
    0.123229775946271,
    0.290553797799558,
    -0.127049212625417,
    -0.246331761062075,
    0.357208872795928,
)
# Shares of a substep. Each stage kicks and then coasts, and the whole is symmetric in time.
_KICKS = np.array([*_OUTER_KICKS, *[0.5 - sum(_OUTER_KICKS)] * 2, *_OUTER_KICKS[::-1]])
_COASTS = np.array([*_OUTER_COASTS, 1 - 2 * sum(_OUTER_COASTS), *_OUTER_COASTS[::-1], 0.0])
_MEAN_DECAY_SERIES = (1 / 120, -1 / 24, 1 / 6, -1 / 2, 1.0)  # (1 − exp(−x)) / x

_MOST_PHASE_RAD = 2.0  # of the fastest conceivable mode, in a substep
_MOST_DECAY = 0.25  # of a speed by damping, in a substep


class Swing(NamedTuple):
    """The machines of a batch. Speeds are in rad/s above synchronous speed."""

    angle: Floats  # (blocks, machines, LANES)
    speed: Floats
    p_m: Floats
    p_e: Floats  # as `advance` left it, before any switching due at that instant
    inverse_inertia: Floats  # 1 / M
    decay_rate: Floats  # D / M
    phasors: Floats  # (blocks, machines, 2, LANES) scratch
    coupling: Floats  # (blocks, machines * (machines + 1), 2, LANES) the network as it now is
    faulted: Floats  # what it becomes at the onset
    cleared: Floats  # and at clearing
    time_s: Floats  # (blocks, LANES)
    onset_s: Floats
    clearing_s: Floats
    substep_s: Floats

    @classmethod
    def allocate(cls, blocks: int, machines: int) -> Self:
        return cls(
            angle=lanes.zeros(blocks, machines),
            speed=lanes.zeros(blocks, machines),
            p_m=lanes.zeros(blocks, machines),
            p_e=lanes.zeros(blocks, machines),
            inverse_inertia=lanes.zeros(blocks, machines),
            decay_rate=lanes.zeros(blocks, machines),
            phasors=lanes.zeros(blocks, machines, 2),
            coupling=lanes.zeros(blocks, machines * (machines + 1), 2),
            faulted=lanes.zeros(blocks, machines * (machines + 1), 2),
            cleared=lanes.zeros(blocks, machines * (machines + 1), 2),
            time_s=lanes.zeros(blocks),
            onset_s=lanes.zeros(blocks),
            clearing_s=lanes.zeros(blocks),
            substep_s=lanes.zeros(blocks),
        )


@inline
def put_coupling(coupling: Complexes, target: Floats, lane: int) -> None:
    """Copy one row's reduced network into its lane of a block."""
    machines, columns = coupling.shape
    for i in range(machines):
        for j in range(columns):
            target[i * columns + j, 0, lane] = coupling[i, j].real
            target[i * columns + j, 1, lane] = coupling[i, j].imag


@inline
def longest_substep_s(
    coupling: Complexes, machine: int, inverse_inertia: float, decay_rate: float
) -> float:
    """The substep that resolves a machine's motion, from Gershgorin's bound on the modes."""
    stiffness = 0.0
    for other in range(coupling.shape[1]):
        if other != machine:
            stiffness += 2.0 * abs(coupling[machine, other].imag)
    fastest = math.sqrt(stiffness * inverse_inertia)
    return 1.0 / max(fastest / _MOST_PHASE_RAD, decay_rate / _MOST_DECAY)


@inline
def electrical_power(coupling: Floats, angle: Floats, phasors: Floats, p_e: Floats) -> None:
    """Write what each machine of one block delivers. The infinite bus is at angle zero."""
    n = len(angle)
    for i in range(n):
        store(phasors, i, phasor(load(angle, i)))
    for i in range(n):
        current = load(coupling, i * (n + 1) + n)
        for j in range(n):
            current += load(coupling, i * (n + 1) + j) * load(phasors, j)
        store(p_e, i, dot(load(phasors, i), current))


@inline
def advance(swing: Swing, block: int, until_s: Lanes) -> None:
    """Move each row of a block on to its own `until_s`. A row that is there already stays put."""
    coupling, phasors, p_e = swing.coupling[block], swing.phasors[block], swing.p_e[block]
    angle, speed, p_m = swing.angle[block], swing.speed[block], swing.p_m[block]
    inverse_inertia, decay_rate = swing.inverse_inertia[block], swing.decay_rate[block]
    onset, clearing = load(swing.onset_s, block), load(swing.clearing_s, block)
    now = load(swing.time_s, block)
    while any_lane(now < until_s):
        _switch((now < until_s) & (now >= onset) & (now <= onset), swing.faulted[block], coupling)
        _switch(
            (now < until_s) & (now >= clearing) & (now <= clearing), swing.cleared[block], coupling
        )
        event = where(now < onset, onset, where(now < clearing, clearing, until_s))
        end = minimum(minimum(event, until_s), now + load(swing.substep_s, block))
        for stage in range(len(_KICKS)):
            electrical_power(coupling, angle, phasors, p_e)
            kick_s, coast_s = _KICKS[stage] * (end - now), _COASTS[stage] * (end - now)
            for i in range(len(angle)):
                surplus = load(p_m, i) - load(p_e, i)
                kicked = load(speed, i) + kick_s * load(inverse_inertia, i) * surplus
                rate = load(decay_rate, i)
                reach_s = coast_s * polynomial(_MEAN_DECAY_SERIES, rate * coast_s)
                store(angle, i, load(angle, i) + reach_s * kicked)
                store(speed, i, (1.0 - rate * reach_s) * kicked)
        now = end
    store(swing.time_s, block, now)


@inline
def _switch(due: Lanes, source: Floats, coupling: Floats) -> None:
    if any_lane(due):
        for item in range(len(coupling)):
            store_where(due, coupling, item, load(source, item))
