"""One interval of the task, for either engine: apply, solve, settle, score, advance, observe."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.batch import Batch
from gridgym.core.compiled import ZERO, Share, kernel
from gridgym.core.lane_math import magnitude
from gridgym.core.lanes import LANES, any_lane, load, store
from gridgym.feeder.devices import droop, inverters, schedule
from gridgym.feeder.powerflow.engine import Flow
from gridgym.feeder.powerflow.solver import solve_block
from gridgym.tasks.volt_var.observations import Sensors, observe
from gridgym.tasks.volt_var.rewards import Rewards, score


class Devices(NamedTuple):
    """Every group of devices."""

    schedule: schedule.Schedule
    inverters: inverters.Inverters
    droop: droop.Droop


class Terms(NamedTuple):
    """What turns a solution into a reward and an observation."""

    slots: NDArray[np.uint32]  # of the watched nodes
    watched_pu: Floats  # (workers, watched nodes, LANES)
    rewards: Rewards
    sensors: Sensors


@kernel
def run_interval(
    starting: bool,
    batch: Batch,
    devices: Devices,
    terms: Terms,
    flow: Flow,
    solver: Any,
    share: Share,
) -> None:
    """Run the active rows' interval. One that is `starting` has no action and no reward."""
    for block in range(share.first_block, share.end_block):
        if not _apply(starting, batch, devices, flow, block):
            continue
        solve_block(flow, solver, block, share.worker)
        rounds = ZERO
        while (
            devices.droop.on
            and not starting
            and not droop.settle(devices.droop, devices.inverters, flow, block, rounds)
        ):
            solve_block(flow, solver, block, share.worker)
            rounds += 1
        _conclude(starting, batch, devices, terms, flow, block, share.worker)


@kernel
def _apply(starting: bool, batch: Batch, devices: Devices, flow: Flow, block: int) -> bool:
    """Set the inputs of a block's active rows. Return whether there are any."""
    active, inputs = load(batch.active, block), flow.inputs[block]
    store(flow.pending, block, active)
    for lane in range(LANES):
        row = block * LANES + lane
        if not batch.active[row]:
            continue
        actions = batch.actions[row]
        if starting:
            for column in range(len(actions)):
                actions[column] = 0.0
            for index in range(devices.droop.answer.shape[1] if devices.droop.on else 0):
                devices.droop.answer[block, index, lane] = 0.0
            inverters.advance(devices.inverters, devices.schedule, row, ZERO)
        schedule.apply(devices.schedule, row, batch.step_index[row], inputs, lane)
        inverters.apply(devices.inverters, row, actions, inputs, lane)
        if devices.droop.on:
            droop.apply(devices.droop, devices.inverters, row, actions, inputs)
    return bool(any_lane(active))


@kernel
def _conclude(
    starting: bool,
    batch: Batch,
    devices: Devices,
    terms: Terms,
    flow: Flow,
    block: int,
    worker: int,
) -> None:
    watched_pu = terms.watched_pu[worker]
    for phase, slot in enumerate(terms.slots):
        store(watched_pu, phase, magnitude(load(flow.v_pu[block], slot)))
    score(starting, terms.rewards, watched_pu, flow, batch, block)
    for row in range(block * LANES, (block + 1) * LANES):
        if batch.active[row] and not starting:
            inverters.advance(devices.inverters, devices.schedule, row, batch.step_index[row] + 1)
    observe(starting, terms.sensors, watched_pu, devices.inverters, batch, block, worker)
