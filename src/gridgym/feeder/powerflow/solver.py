"""The native solver's kernels: a sparse LDLᵀ factorisation, and iteration on the injections.

Y V = I_source − I_branches(V). Each scenario has its own Y, factorised at its reset.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import KERNEL_OPTIONS, ZERO, Share, inline, kernel
from gridgym.core.lane_math import conj, dot, mark_where, maximum, store_where
from gridgym.core.lanes import Lanes, any_lane, imag, load, real, rect, splat, sqrt, store
from gridgym.feeder.circuit import MAX_ITERATIONS
from gridgym.feeder.powerflow.engine import Flow
from gridgym.feeder.powerflow.load_laws import gains
from gridgym.feeder.powerflow.plan import Plan


class Solver(NamedTuple):
    """A plan, with the factorisations of a batch and room for each thread to work in."""

    plan: Plan
    factors: Floats  # (blocks, factors, LANES) of lines and capacitors
    matrix: Floats  # (blocks, entries, 2, LANES) 1 / D, then L
    norton: Floats  # (blocks, slots, 2, LANES) the sources' current, passive nodes eliminated
    iterations: NDArray[np.int64]  # (blocks,) of the last solve
    scales: Floats  # (workers, 1 + 2 factors, LANES)
    currents: Floats  # (workers, slots, 2, LANES) into each node
    drawn: Floats  # (workers, branches, 2, LANES) through each branch


@kernel
def restart(flow: Flow, solver: Solver, share: Share) -> None:
    """Factorise the pending rows' matrices, and start them from the voltages with no injection."""
    plan, currents = solver.plan, solver.currents[share.worker]
    for block in range(share.first_block, share.end_block):
        pending = load(flow.pending, block)
        if not any_lane(pending):
            continue
        # The block's other rows are factorised again too, and get the numbers that they had.
        matrix, norton = solver.matrix[block], solver.norton[block]
        _assemble(plan, solver.factors[block], solver.scales[share.worker], matrix)
        _factorise(plan, matrix)
        for slot in range(plan.size):
            store(norton, slot, splat(plan.source_current[slot]))
        _forward(plan, matrix, norton, ZERO, plan.passive)
        _copy(norton, currents, plan.passive, plan.size)
        _forward(plan, matrix, currents, plan.passive, plan.size)
        _backward(plan, matrix, currents, flow.v_pu[block], pending, plan.passive, plan.size)


def solve_block(flow: Flow, solver: Any, block: int, worker: int) -> None:
    """Solve the pending rows of one block: natively in compiled code, and else with OpenDSS."""
    solver.solve_block(block)


@kernel
def solve(flow: Flow, solver: Solver, share: Share) -> None:
    """Solve the pending rows."""
    for block in range(share.first_block, share.end_block):
        if any_lane(load(flow.pending, block)):
            solve_block(flow, solver, block, share.worker)


def _iterate(flow: Flow, solver: Solver, block: int, worker: int) -> None:
    """Each lane stops changing once it has converged."""
    plan, matrix, norton = solver.plan, solver.matrix[block], solver.norton[block]
    v_pu, currents, drawn = flow.v_pu[block], solver.currents[worker], solver.drawn[worker]
    pending = load(flow.pending, block)
    live, last_change, iterations = pending, splat(0.0), 0
    while any_lane(live) and iterations < MAX_ITERATIONS * len(plan.laws):
        laws = plan.laws[iterations // MAX_ITERATIONS]
        _copy(norton, currents, plan.passive, plan.size + 1)
        is_damped = iterations >= plan.undamped_iterations
        _inject(plan, laws, flow.inputs[block], v_pu, live, is_damped, drawn, currents)
        _forward(plan, matrix, currents, plan.passive, plan.size)
        change = sqrt(_backward(plan, matrix, currents, v_pu, live, plan.passive, plan.size))
        live &= ~_has_converged(change, last_change, plan.tolerance_pu)
        last_change = change
        iterations += 1
    solver.iterations[block] = iterations
    _backward(plan, matrix, norton, v_pu, pending, ZERO, plan.passive)

    load_kw = _power(plan, v_pu, drawn, ZERO, plan.loads)
    generated_kw = -_power(plan, v_pu, drawn, plan.loads, len(plan.branches))
    loss_kw = _source_power(plan, v_pu) + generated_kw - load_kw
    store_where(pending, flow.load_kw, block, load_kw)
    store_where(pending, flow.loss_kw, block, loss_kw)
    mark_where(pending, flow.converged, block, ~live & (abs(loss_kw) < np.inf))


overload(solve_block, KERNEL_OPTIONS, strict=False)(lambda *_: _iterate)


@inline
def _has_converged(change: Lanes, last_change: Lanes, tolerance_pu: float) -> Lanes:
    """Whether the error left, change × r / (1 − r) for a contraction r, is within tolerance."""
    estimate_passes = change * change < tolerance_pu * (last_change - change)
    return (estimate_passes & (change < 10 * tolerance_pu)) | (change < 0.1 * tolerance_pu)


@inline
def _assemble(plan: Plan, factors: Floats, scales: Floats, matrix: Floats) -> None:
    store(scales, 0, splat(1.0))
    for index in range(len(factors)):
        store(scales, 1 + index, load(factors, index))
        store(scales, 1 + len(factors) + index, 1.0 / load(factors, index))
    for entry in range(len(matrix)):
        store(matrix, entry, splat(0j))
    for term in plan.terms:
        store(matrix, term.entry, load(matrix, term.entry) + load(scales, term.scale) * term.y)


@inline
def _factorise(plan: Plan, matrix: Floats) -> None:
    update = 0
    for column in range(plan.size):
        pivot = load(matrix, column)
        inverse = conj(pivot) / dot(pivot, pivot)
        store(matrix, column, inverse)
        end = plan.size + plan.starts[column + 1]
        for j in range(plan.size + plan.starts[column], end):
            multiplier = load(matrix, j) * inverse
            for i in range(j, end):
                target = plan.updates[update]
                store(matrix, target, load(matrix, target) - load(matrix, i) * multiplier)
                update += 1
            store(matrix, j, multiplier)


@inline
def _copy(source: Floats, target: Floats, first: int, end: int) -> None:
    for slot in range(first, end):
        store(target, slot, load(source, slot))


@inline
def _inject(
    plan: Plan,
    laws: Any,
    inputs: Floats,
    v_pu: Floats,
    live: Lanes,
    is_damped: bool,
    drawn: Floats,
    currents: Floats,
) -> None:
    for index, branch in enumerate(plan.branches):
        into, out_of = branch.slots[0], branch.slots[1]
        across = _across(plan, branch, v_pu)
        gain = gains(laws[branch.law], dot(across, across) * branch.per_rated_squared, live)
        admittance = rect(
            real(gain) * (branch.g * load(inputs, branch.inputs[0])),
            imag(gain) * (branch.b * load(inputs, branch.inputs[1])),
        )
        current = (admittance - branch.folded) * across
        if is_damped:
            current = 0.5 * (current + load(drawn, index))
        store_where(live, drawn, index, current)
        store(currents, into, load(currents, into) - current)
        if out_of != plan.size:
            store(currents, out_of, load(currents, out_of) + current)


@inline
def _across(plan: Plan, branch: Any, v_pu: Floats) -> Lanes:
    across = load(v_pu, branch.slots[0])
    return across if branch.slots[1] == plan.size else across - load(v_pu, branch.slots[1])


@inline
def _less_product(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Return total − a b, grouped into four fused multiply-adds."""
    return rect(
        real(total) - real(a) * real(b) + imag(a) * imag(b),
        imag(total) - real(a) * imag(b) - imag(a) * real(b),
    )


@inline
def _forward(plan: Plan, matrix: Floats, currents: Floats, first: int, end: int) -> None:
    lower = matrix[plan.size :]
    for column in range(np.uint64(first), np.uint64(end)):
        current = load(currents, column)
        for entry in range(plan.starts[column], plan.starts[column + np.uint64(1)]):
            row = plan.below[entry]
            store(currents, row, _less_product(load(currents, row), load(lower, entry), current))


@inline
def _backward(
    plan: Plan, matrix: Floats, currents: Floats, v_pu: Floats, live: Lanes, first: int, end: int
) -> Lanes:
    """Update the live lanes' voltages. Return the largest change, squared."""
    lower, largest = matrix[plan.size :], splat(0.0)
    for offset in range(end - first):
        column = np.uint64(end - 1 - offset)
        voltage = load(currents, column) * load(matrix, column)
        start, stop = plan.starts[column], plan.starts[column + np.uint64(1)]
        for back in range(stop - start):  # the newest voltage last, so that it is waited for least
            entry = stop - np.uint64(1) - back
            voltage = _less_product(voltage, load(lower, entry), load(v_pu, plan.below[entry]))
        change = voltage - load(v_pu, column)
        largest = maximum(dot(change, change), largest)
        store_where(live, v_pu, column, voltage)
    return largest


@inline
def _power(plan: Plan, v_pu: Floats, drawn: Floats, first: int, end: int) -> Lanes:
    total_kw = splat(0.0)
    for index in range(first, end):
        branch = plan.branches[index]
        across = _across(plan, branch, v_pu)
        total_kw += dot(across, load(drawn, index)) + branch.folded.real * dot(across, across)
    return total_kw


@inline
def _source_power(plan: Plan, v_pu: Floats) -> Lanes:
    total_kw = splat(0.0)
    for slot in plan.source_slots:
        total_kw += dot(load(v_pu, slot), splat(plan.source_current[slot]))
    for term in plan.source_terms:
        total_kw -= dot(load(v_pu, term.slots[0]), load(v_pu, term.slots[1]) * term.y)
    return total_kw
