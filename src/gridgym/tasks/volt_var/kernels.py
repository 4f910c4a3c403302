"""One interval of the task, for either engine: dispatch, solve, score, observe."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core import streams
from gridgym.core.arrays import Floats
from gridgym.core.batch import Batch
from gridgym.core.compiled import ZERO, Share, inline, kernel
from gridgym.core.lane_math import magnitude, mark_where, maximum, minimum, store_where
from gridgym.core.lanes import LANES, any_lane, load, splat, store, where
from gridgym.feeder.powerflow.engine import Flow
from gridgym.feeder.powerflow.problem import FIRST_SHAPE
from gridgym.feeder.powerflow.solver import solve_block
from gridgym.profiles import STEPS_PER_DAY
from gridgym.tasks.volt_var.config import SOUND_PU
from gridgym.tasks.volt_var.droop import Droop, settle

INFO_NAMES = ("cost", "task_reward", "violations", "loss_kw", "load_kw", "v_min_pu", "v_max_pu")
_COST, _TASK_REWARD, _VIOLATIONS, _LOSS, _LOAD, _V_MIN, _V_MAX = range(len(INFO_NAMES))

MAX_LOSS_RATIO = 10.0
MAX_READING_PU = 2.0
_LOWEST_PU, _HIGHEST_PU = SOUND_PU

EPISODE = np.dtype(
    [("solar_scale", float), ("load_scale", float), ("solar_day", np.intp), ("load_day", np.intp)]
)
PLANT = np.dtype([("kw", float), ("kva", float), ("kvar_per_kw", float)])


class Supply(NamedTuple):
    """What sets the loads and the plants."""

    solar: Floats  # (days, 96)
    load: Floats  # (days, 96, shapes)
    plants: NDArray[np.void]  # the inverters first
    episodes: NDArray[np.void]  # (rows,)


class Score(NamedTuple):
    """What turns a solution into a reward."""

    slots: NDArray[np.uint32]  # of the watched nodes
    bus_starts: NDArray[np.uint32]
    v_min_pu: float
    v_max_pu: float
    alpha: float
    beta: float
    least_load_kw: float  # keeps the loss ratio finite where the loads cancel out


class Sensors(NamedTuple):
    """What turns a solution into measured voltages."""

    per_phase: bool
    noise_pu: float
    noise_stream: np.uint64
    past: NDArray[np.float32]  # (rows, delay, channels), a ring
    readings: Floats  # (workers, channels, LANES)


@kernel
def run_interval(
    starting: bool,
    batch: Batch,
    supply: Supply,
    droop: Droop,
    score: Score,
    sensors: Sensors,
    flow: Flow,
    solver: Any,
    share: Share,
) -> None:
    """Run the active rows' interval. One that is `starting` has no vars and no reward."""
    for block in range(share.first_block, share.end_block):
        if not _dispatch(starting, batch, supply, droop, flow, block):
            continue
        solve_block(flow, solver, block, share.worker)
        rounds = ZERO
        while droop.on and not starting and not settle(droop, flow, block, rounds):
            solve_block(flow, solver, block, share.worker)
            rounds += 1
        _score(starting, batch, score, sensors, flow, block, share.worker)
        _observe(starting, batch, supply, sensors, block, share.worker)


@inline
def _plant_kw(supply: Supply, episode: Any, step: int, plant: Any) -> float:
    share = min(1.0, episode.solar_scale * supply.solar[episode.solar_day, step])
    return float(min(share * plant.kw, plant.kva))


@kernel
def _dispatch(
    starting: bool, batch: Batch, supply: Supply, droop: Droop, flow: Flow, block: int
) -> bool:
    """Set the inputs of a block's active rows. Return whether there are any."""
    active = load(batch.active, block)
    store(flow.pending, block, active)
    inputs, shapes = flow.inputs[block], supply.load.shape[2]
    first_kw = FIRST_SHAPE + shapes
    first_kvar = first_kw + len(supply.plants)
    for lane in range(LANES):
        row = np.uint64(block * LANES + lane)
        if not batch.active[row]:
            continue
        episode, step = supply.episodes[row], batch.step_index[row]
        multipliers = supply.load[episode.load_day, step]
        for shape in range(shapes):
            inputs[FIRST_SHAPE + shape, lane] = episode.load_scale * multipliers[shape]
        for index, plant in enumerate(supply.plants):
            kw = _plant_kw(supply, episode, step, plant)
            kvar = kw * plant.kvar_per_kw
            if index < batch.actions.shape[1]:
                kvar = 0.0 if starting else batch.actions[row, index] * plant.kva
                limit_kvar = np.sqrt(max(0.0, plant.kva**2 - kw**2))
                if droop.on:  # start from the curve's last answer, which is close
                    last_curve = inputs[first_kvar + index, lane] - droop.offset[block, index, lane]
                    droop.offset[block, index, lane] = kvar
                    droop.limit[block, index, lane] = limit_kvar
                    kvar += 0.0 if starting else last_curve
                kvar = min(limit_kvar, max(-limit_kvar, kvar))
            inputs[first_kw + index, lane], inputs[first_kvar + index, lane] = kw, kvar
    return bool(any_lane(active))


@kernel
def _score(
    starting: bool,
    batch: Batch,
    score: Score,
    sensors: Sensors,
    flow: Flow,
    block: int,
    worker: int,
) -> None:
    """Write reward and info, and leave the true voltages in `sensors.readings`."""
    v_pu, readings = flow.v_pu[block], sensors.readings[worker]
    cost = squares = violations = splat(0.0)
    lowest, highest = splat(np.inf), splat(-np.inf)
    for bus in range(len(score.bus_starts) - 1):
        first, end = score.bus_starts[bus], score.bus_starts[bus + 1]
        total, low, high = splat(0.0), splat(np.inf), splat(-np.inf)
        for node in range(first, end):
            v = magnitude(load(v_pu, score.slots[node]))
            total, low, high = total + v, minimum(low, v), maximum(high, v)
            if sensors.per_phase:
                store(readings, node, v)
        if not sensors.per_phase:
            store(readings, bus, total * (1 / (end - first)))
        over, under = maximum(0.0, high - score.v_max_pu), maximum(0.0, score.v_min_pu - low)
        cost += over + under
        squares += over * over + under * under
        violations += where(over + under > 0.0, 1.0, 0.0)
        lowest, highest = minimum(lowest, low), maximum(highest, high)

    active, info = load(batch.active, block), batch.info
    sound = load(flow.converged, block) & (lowest >= _LOWEST_PU) & (highest <= _HIGHEST_PU)
    loss_kw, load_kw = load(flow.loss_kw, block), load(flow.load_kw, block)
    loss_ratio = minimum(loss_kw / maximum(abs(load_kw), score.least_load_kw), MAX_LOSS_RATIO)
    task_reward = -score.beta * loss_ratio
    reward = task_reward - score.alpha * squares
    for entry, value in ((_COST, cost), (_TASK_REWARD, task_reward), (_VIOLATIONS, violations)):
        store_where(active, info[entry], block, splat(0.0) if starting else value)
    for entry, value in ((_LOSS, loss_kw), (_LOAD, load_kw), (_V_MIN, lowest), (_V_MAX, highest)):
        store_where(active, info[entry], block, value)
    store_where(active, batch.reward, block, splat(0.0) if starting else reward)
    mark_where(active, batch.flag, block, sound)
    if any_lane(active & ~sound):
        _fail(starting, batch, score, readings, block)


@inline
def _fail(starting: bool, batch: Batch, score: Score, readings: Floats, block: int) -> None:
    """End a block's failed rows as blackouts, each step left worse than any sound one can be."""
    for lane in range(LANES):
        row = block * LANES + lane
        if batch.active[row] and not batch.flag[row]:
            for channel in range(len(readings)):
                readings[channel, lane] = 0.0
            for entry in range(len(batch.info)):
                batch.info[entry, row] = 0.0
            if not starting:
                steps_left = STEPS_PER_DAY - batch.step_index[row]
                bus_steps = float(steps_left * (len(score.bus_starts) - 1))  # each 1 pu out of band
                batch.info[_COST, row] = batch.info[_VIOLATIONS, row] = bus_steps
                batch.info[_TASK_REWARD, row] = -score.beta * MAX_LOSS_RATIO * steps_left
                batch.reward[row] = batch.info[_TASK_REWARD, row] - score.alpha * bus_steps
                batch.terminated[row] = True


@kernel
def _observe(
    starting: bool, batch: Batch, supply: Supply, sensors: Sensors, block: int, worker: int
) -> None:
    readings = sensors.readings[worker]
    channels = len(readings)
    for lane in range(LANES):
        row = np.uint64(block * LANES + lane)
        if not batch.active[row]:
            continue
        observation = batch.observation[row]
        coming = 0 if starting else batch.step_index[row] + 1
        for channel in range(channels):
            observation[channel] = readings[channel, lane]
        if sensors.noise_pu > 0.0:
            _add_noise(sensors, batch.keys[row], coming, observation[:channels])
        if sensors.past.shape[1]:
            _delay(sensors.past[row], coming, observation)
        episode, step = supply.episodes[row], coming % STEPS_PER_DAY
        for index in range(batch.actions.shape[1]):
            plant = supply.plants[index]
            observation[channels + index] = _plant_kw(supply, episode, step, plant) / plant.kw
        observation[-1] = coming / STEPS_PER_DAY


@inline
def _add_noise(sensors: Sensors, key: np.uint64, step: int, v_pu: NDArray[np.float32]) -> None:
    for channel in range(len(v_pu)):
        position = sensors.noise_stream + np.uint64(step * len(v_pu) + channel)
        noisy = v_pu[channel] + sensors.noise_pu * streams.normal(key, position)
        v_pu[channel] = min(MAX_READING_PU, max(0.0, noisy))


@inline
def _delay(past: NDArray[np.float32], step: int, observation: NDArray[np.float32]) -> None:
    """Swap the new voltages for the oldest kept. An episode starts with its first ones."""
    oldest = past[step % len(past)]
    for channel in range(len(oldest)):
        for age in range(len(past) if step == 0 else 0):
            past[age, channel] = observation[channel]
        oldest[channel], observation[channel] = observation[channel], oldest[channel]
