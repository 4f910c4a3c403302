"""The kernel that starts episodes and takes steps: actions in, and delayed, noisy readings out."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gridgym.core import streams
from gridgym.core.arrays import Floats, Mask
from gridgym.core.batch import Batch
from gridgym.core.compiled import Share, inline, kernel
from gridgym.core.lane_math import mark_where, store_where
from gridgym.core.lanes import LANES, any_lane, load
from gridgym.dynamics.integrator import Equations, Rows, move
from gridgym.dynamics.network import Places

# The outputs are these, then the entries of `info`, then the readings.
REWARD, SECURE, FLAG, FIRST_ENTRY = range(4)

# Looking a normal number up among its quantiles takes a tenth of the time of working one out.
_QUANTILE_BITS = 12
NORMAL_QUANTILES = special.ndtri((np.arange(2**_QUANTILE_BITS) + 0.5) / 2**_QUANTILE_BITS)
_NOISE_STREAM = streams.stream("sensor noise", 1)[0]


class Rules(NamedTuple):
    """The constants of an env."""

    dt_s: float
    inputs: Places  # registers
    outputs: Places
    sensors: Floats  # (sensors, 3) the two ends of each one's range, and its noise
    quantiles: Floats


class Sensing(NamedTuple):
    """What each row's sensors have measured, and how well they pass it on."""

    past: Floats  # (rows, samples, sensors) a ring, by the step
    delay_steps: Floats  # (rows,)
    noise: Floats  # (rows,)
    is_start: Mask  # (1,) whether the active rows are to start, or else to step


@kernel
def step(
    batch: Batch, rules: Rules, equations: Equations, rows: Rows, sensing: Sensing, share: Share
) -> None:
    """Start or step the active rows."""
    is_start = sensing.is_start[0]
    for block in range(share.first_block, share.end_block):
        active, registers = load(batch.active, block), rows.registers[block]
        if not any_lane(active):
            continue
        first = block * LANES
        for lane in range(LANES):
            if batch.active[first + lane] and not is_start:
                rows.until_s[block, lane] = (batch.step_index[first + lane] + 1) * rules.dt_s
                for i in range(len(rules.inputs)):
                    registers[rules.inputs[i], lane] = batch.actions[first + lane, i]
        move(equations, rows, block, share.worker, batch.active, is_start)

        outputs = rules.outputs
        if not is_start:
            store_where(active, batch.reward, block, load(registers, outputs[REWARD]))
            mark_where(active, batch.terminated, block, load(registers, outputs[SECURE]) < 0.5)
        mark_where(active, batch.flag, block, load(registers, outputs[FLAG]) > 0.0)
        for entry in range(len(batch.info)):
            value = load(registers, outputs[FIRST_ENTRY + entry])
            store_where(active, batch.info[entry], block, value)
        for row in range(first, first + LANES):
            if batch.active[row]:
                _observe(
                    batch,
                    rules,
                    sensing,
                    registers,
                    row,
                    0 if is_start else batch.step_index[row] + 1,
                )


@inline
def _observe(
    batch: Batch, rules: Rules, sensing: Sensing, registers: Floats, row: int, sample: int
) -> None:
    """Keep a row's newest readings, and show those of a delay ago, between two samples."""
    past, observation, count = sensing.past[row], batch.observation[row], len(rules.sensors)
    older, first_reading = len(observation) - count, len(rules.outputs) - count
    for entry in range(older):
        observation[entry] = observation[entry + count]

    whole = int(sensing.delay_steps[row])
    part = sensing.delay_steps[row] - whole
    now = past[sample % len(past)]
    later, earlier = (
        past[max(sample - whole, 0) % len(past)],
        past[max(sample - whole - 1, 0) % len(past)],
    )
    key = streams.mix(batch.keys[row] ^ streams.mix(_NOISE_STREAM + np.uint64(sample)))
    for i in range(count):
        now[i] = registers[rules.outputs[first_reading + i], row % LANES]
        draw = rules.quantiles[streams.mix(key + np.uint64(i)) >> np.uint64(64 - _QUANTILE_BITS)]
        value = later[i] + part * (earlier[i] - later[i])
        value += sensing.noise[row] * rules.sensors[i, 2] * draw
        observation[older + i] = min(max(value, rules.sensors[i, 0]), rules.sensors[i, 1])

    for entry in range(older if sample == 0 else 0):  # before the start, all was as it is now
        observation[entry] = observation[older + entry % count]
