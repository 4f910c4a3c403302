"""A problem compiled into the tables that the native solver reads."""

import sys
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from gridgym.core.arrays import Complexes, Indices
from gridgym.core.elimination import Elimination, eliminate
from gridgym.feeder.circuit import TOLERANCE_PU
from gridgym.feeder.network import STAMP, Branches, Stamps, without_ground
from gridgym.feeder.powerflow import load_laws
from gridgym.feeder.powerflow.problem import Problem

_UNDAMPED_ITERATIONS = 15
_TOLERANCE_PU = 5e-7

# Unsigned indices spare Numba its check for negative ones.
_INDEX = np.uint32

_TERM = np.dtype([("entry", _INDEX), ("scale", _INDEX), ("y", complex)], align=True)
_SOURCE = np.dtype([("slots", _INDEX, 2), ("y", complex)], align=True)
_BRANCH = np.dtype(
    [
        ("slots", _INDEX, 2),
        ("inputs", _INDEX, 2),
        ("law", _INDEX),
        ("per_rated_squared", float),
        ("g", float),  # the admittance at rated voltage, for inputs of 1
        ("b", float),
        ("folded", complex),  # the part of it that lies in the matrix
    ],
    align=True,
)


class Plan(NamedTuple):
    """Everything that a batch's scenarios share. Nodes lie in slots, in order of elimination.

    The slot after the last is ground, and stands for every dead node too.
    """

    passive: int
    size: int
    starts: NDArray[np.uint32]
    below: NDArray[np.uint32]
    updates: NDArray[np.uint32]
    terms: NDArray[np.void]  # of the matrix: y times one of (1, factors, 1 / factors)
    source_current: Complexes
    source_terms: NDArray[np.void]  # the sources' own admittance
    source_slots: NDArray[np.uint32]
    branches: NDArray[np.void]
    loads: int  # so many branches, from the first, are loads
    laws: NDArray[np.void]  # (attempts, distinct laws)
    tolerance_pu: float
    undamped_iterations: int


def make_plan(problem: Problem, fold_loads: bool) -> tuple[Plan, Indices]:
    """Return the plan, and the slot of each node.

    With `fold_loads` the loads' rated admittances go into the matrix, as they do in OpenDSS, and
    the iteration follows OpenDSS's step for step. Without, it is quicker, but overshoots where
    heavy load meets a weak feeder, so a slow solve goes on in half steps.
    """
    grid = problem.feeder.grid
    branches, inputs = problem.branches()
    admittance = (branches["kw"] - 1j * branches["kvar"]) / branches["rated_pu"] ** 2
    is_folded = fold_loads & (inputs[:, 0] < problem.inputs["kw"].start)
    folded = np.where(is_folded, admittance, 0)
    stamps = np.concatenate([grid.stamps, grid.source_stamps, _stamps(branches, folded)])

    pattern = _order(stamps, grid.source_current, set(branches["nodes"].ravel().tolist()))
    size = len(pattern.order)
    slots = np.full(len(grid.source_current), size)
    slots[pattern.order] = np.arange(size)

    laws = np.stack([load_laws.tabulate(version) for version in load_laws.attempts(branches)])
    _, distinct, law_of_branch = np.unique(laws[0], return_index=True, return_inverse=True)
    table = np.zeros(len(branches), _BRANCH)
    table["slots"], table["inputs"], table["law"] = slots[branches["nodes"]], inputs, law_of_branch
    table["per_rated_squared"] = branches["rated_pu"] ** -2.0
    table["g"], table["b"], table["folded"] = admittance.real, admittance.imag, folded

    sources = np.zeros(len(grid.source_stamps), _SOURCE)
    sources["slots"] = slots[np.stack([grid.source_stamps[end] for end in ("row", "column")], 1)]
    sources["y"] = grid.source_stamps["y"]
    source_current = grid.source_current[pattern.order]
    plan = Plan(
        passive=pattern.passive,
        size=size,
        starts=pattern.starts.astype(_INDEX),
        below=pattern.below.astype(_INDEX),
        updates=pattern.updates().astype(_INDEX),
        terms=_terms(stamps, slots, pattern, grid.factor_count),
        source_current=source_current,
        source_terms=sources,
        source_slots=source_current.nonzero()[0].astype(_INDEX),
        branches=table,
        loads=len(problem.feeder.loads.branches),
        laws=np.ascontiguousarray(laws[:, distinct]),
        tolerance_pu=TOLERANCE_PU if fold_loads else _TOLERANCE_PU,
        undamped_iterations=sys.maxsize if fold_loads else _UNDAMPED_ITERATIONS,
    )
    return plan, slots


def _stamps(branches: Branches, admittance: Complexes) -> Stamps:
    stamps = np.zeros((len(branches), 2, 2), STAMP)
    stamps["row"], stamps["column"] = branches["nodes"][:, :, None], branches["nodes"][:, None, :]
    stamps["y"] = admittance[:, None, None] * [[1, -1], [-1, 1]]
    return without_ground(stamps[admittance != 0].ravel())


def _order(stamps: Stamps, source_current: Complexes, loaded: set[int]) -> Elimination:
    """Order the nodes that a source can reach."""
    off_diagonal = stamps[stamps["row"] != stamps["column"]]
    edges = (np.ones(len(off_diagonal)), (off_diagonal["row"], off_diagonal["column"]))
    adjacency = scipy.sparse.csr_array(edges, shape=(len(source_current),) * 2)
    adjacency = (adjacency + adjacency.T).tocsr()
    _, island = connected_components(adjacency, directed=False)
    live = np.isin(island, island[source_current != 0]).nonzero()[0].tolist()
    starts, neighbours = adjacency.indptr.tolist(), adjacency.indices.tolist()
    graph = {node: set(neighbours[starts[node] : starts[node + 1]]) for node in live}
    return eliminate(graph, loaded)


def _terms(stamps: Stamps, slots: Indices, pattern: Elimination, factors: int) -> NDArray[np.void]:
    """Gather the stamps of the lower triangle, one term for each entry and scale."""
    rows, columns = slots[stamps["row"]], slots[stamps["column"]]
    kept = (rows >= columns) & (rows < len(pattern.order))
    stamps, entries = stamps[kept], pattern.entries(rows[kept], columns[kept])
    scales = np.select(
        [stamps["power"] > 0, stamps["power"] < 0],
        [1 + stamps["factor"], 1 + factors + stamps["factor"]],
    )
    summed = scipy.sparse.coo_array((stamps["y"], (entries, scales)))
    summed.sum_duplicates()
    terms = np.zeros(summed.nnz, _TERM)
    terms["entry"], terms["scale"], terms["y"] = summed.row, summed.col, summed.data
    return terms
