"""The order in which nodes are eliminated, and the sparse pattern of the factor that results."""

import heapq
import itertools
from dataclasses import dataclass

import numpy as np

from gridgym.core.arrays import Indices

Graph = dict[int, set[int]]


@dataclass(frozen=True, eq=False)
class Elimination:
    """The pattern of L in Y = L D Lᵀ, by columns, in terms of each node's place in `order`.

    The first `passive` nodes draw no current, so the iteration never has to visit them.
    """

    order: Indices
    passive: int
    starts: Indices  # (nodes + 1,) where each column begins in `below`
    below: Indices  # the rows of each column's entries, rising

    def entries(self, rows: Indices, columns: Indices) -> Indices:
        """Return where entries with row ≥ column are stored: the diagonal first, then `below`."""
        size = len(self.order)
        keys = np.repeat(np.arange(size), np.diff(self.starts)) * size + self.below
        return np.where(rows == columns, rows, size + np.searchsorted(keys, columns * size + rows))

    def updates(self) -> Indices:
        """Return the entry that each pair (j ≤ i) of each column's entries updates, in turn."""
        ends = np.repeat(self.starts[1:], np.diff(self.starts))
        counts = ends - np.arange(len(ends))
        j = np.repeat(np.arange(len(ends)), counts)
        i = j + np.arange(len(j)) - np.repeat(counts.cumsum() - counts, counts)
        return self.entries(self.below[i], self.below[j])


def eliminate(graph: Graph, loaded: set[int]) -> Elimination:
    """Order by minimum degree, taking first the unloaded nodes that add little fill."""
    columns = minimum_degree(graph, set(graph) - loaded, only_cheap=True)
    passive = len(columns)
    columns |= minimum_degree(graph, set(graph))

    place = {node: index for index, node in enumerate(columns)}
    below = [sorted(place[node] for node in column) for column in columns.values()]
    return Elimination(
        order=np.array(list(columns), dtype=np.intp),
        passive=passive,
        starts=np.cumsum([0, *map(len, below)]),
        below=np.fromiter(itertools.chain.from_iterable(below), np.intp),
    )


def minimum_degree(graph: Graph, candidates: set[int], only_cheap: bool = False) -> Graph:
    """Take `candidates` out of `graph`. Return them in turn, each with its neighbours by then."""
    columns: Graph = {}
    heap = sorted((len(graph[node]), node) for node in candidates)
    while heap:
        degree, node = heapq.heappop(heap)
        if node not in graph or degree != len(graph[node]):
            continue
        neighbours = graph[node]
        if only_cheap:
            fill = sum(len(neighbours - graph[other]) - 1 for other in neighbours) // 2
            if fill > degree + 1:  # the first phase of a bus on a three-phase run just passes
                continue
        columns[node] = graph.pop(node)
        for other in neighbours:
            graph[other] |= neighbours
            graph[other] -= {node, other}
            if other in candidates:
                heapq.heappush(heap, (len(graph[other]), other))
    return columns
