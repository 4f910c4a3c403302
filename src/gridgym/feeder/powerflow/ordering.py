"""The order in which a feeder's nodes are eliminated."""

import itertools

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from gridgym.core.arrays import Complexes
from gridgym.core.elimination import Elimination, eliminate
from gridgym.feeder.network import Stamps


def order_nodes(
    stamps: Stamps, source_current: Complexes, watched: set[int], changing: set[int]
) -> tuple[Elimination, int]:
    """Order the nodes that a source can reach, and return where their tail begins.

    Neither the `watched` nodes nor the `changing` ones are passive. The tail is the changing nodes
    and all those whose columns depend on theirs.
    """
    off_diagonal = stamps[stamps["row"] != stamps["column"]]
    edges = (np.ones(len(off_diagonal)), (off_diagonal["row"], off_diagonal["column"]))
    adjacency = scipy.sparse.csr_array(edges, shape=(len(source_current),) * 2)
    adjacency = (adjacency + adjacency.T).tocsr()
    _, island = connected_components(adjacency, directed=False)
    live = np.isin(island, island[source_current != 0]).nonzero()[0].tolist()
    starts, neighbours = adjacency.indptr.tolist(), adjacency.indices.tolist()
    graph = {node: set(neighbours[starts[node] : starts[node + 1]]) for node in live}
    return _with_tail(eliminate(graph, watched | changing), changing)


def _with_tail(pattern: Elimination, changing: set[int]) -> tuple[Elimination, int]:
    """Move the tail to the end. Each column stays before those below it, so no fill is added."""
    columns = np.split(pattern.below, pattern.starts[1:-1])
    in_tail = np.isin(pattern.order, list(changing))
    for column, below in enumerate(columns):
        if in_tail[column]:
            in_tail[below] = True
    moved = np.argsort(in_tail, kind="stable")
    place = np.argsort(moved).tolist()
    below_moved = [sorted(place[row] for row in columns[column].tolist()) for column in moved]
    reordered = Elimination(
        order=pattern.order[moved],
        passive=pattern.passive,
        starts=np.cumsum([0, *map(len, below_moved)]),
        below=np.fromiter(itertools.chain.from_iterable(below_moved), np.intp),
    )
    return reordered, int((~in_tail).sum())
