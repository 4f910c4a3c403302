"""Where to draw each bus of a feeder, in linear time. A point is a complex number, x + iy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import breadth_first_order

from gridgym.core.arrays import Complexes, Indices
from gridgym.feeder.model import Feeder

Points = Complexes

_NO_PARENT = -1
_LEAST_SHARE_PLACED = 0.2  # with fewer coordinates, a map would be mostly invention
_STRAY_DISTANCE = 20  # in radii of the feeder's bulk
_GOLDEN_TURN = np.exp(1j * np.pi * (3 - 5**0.5))  # its powers spread evenly around a circle


class Layout(NamedTuple):
    """The buses that are joined to a source, in order of their distance from it."""

    buses: list[str]
    points: Points  # (buses,)
    sources: Indices
    links: Indices  # (links, 2) the bus nearer to the source first
    is_map: bool  # or else a schematic, whose two axes need not keep one scale

    @property
    def paths(self) -> Points:
        """Each link's start, corner and end, (links, 3). A schematic's links run square."""
        start, end = self.points[self.links].T
        corner = start if self.is_map else start.real + 1j * end.imag
        return np.column_stack([start, corner, end])


def lay_out(feeder: Feeder) -> Layout:
    """Follow the feeder's coordinates if it has enough of them, and else make a schematic."""
    buses, parents, links = _spanning_forest(feeder)
    points = _known_points(buses, feeder.coordinates)
    known = points[~np.isnan(points)]
    is_map = len(np.unique(known)) >= max(2, _LEAST_SHARE_PLACED * len(buses))
    points = _completed(points, parents) if is_map else _schematic(parents)
    return Layout(buses, points, np.flatnonzero(np.equal(parents, _NO_PARENT)), links, is_map)


def _spanning_forest(feeder: Feeder) -> tuple[list[str], list[int], Indices]:
    """Return the buses breadth first, the parent of each, and all the links among them."""
    nodes, grid = feeder.nodes, feeder.grid
    names = ["", *nodes.by_bus]  # the first stands for ground, and is the parent of the sources
    numbers = {name: number for number, name in enumerate(names)}
    bus_of = np.array([numbers[nodes.bus(node)] for node in range(len(nodes.names))])
    fed = grid.source_current.nonzero()[0]
    pairs = bus_of[np.vstack([grid.links, np.column_stack([np.zeros_like(fed), fed])])]
    graph = scipy.sparse.csr_array((np.ones(len(pairs)), pairs.T), (len(names),) * 2)
    order, predecessors = breadth_first_order(graph, 0, directed=False)
    order = order[1:]
    rank = np.full(len(names), _NO_PARENT)
    rank[order] = np.arange(len(order))
    links = np.unique(np.sort(rank[pairs]), axis=0)
    links = links[(links[:, 0] != _NO_PARENT) & (links[:, 0] != links[:, 1])]
    return [names[number] for number in order], rank[predecessors[order]].tolist(), links


def _known_points(buses: Sequence[str], coordinates: Mapping[str, tuple[float, float]]) -> Points:
    """Return NaN for a bus with no position, or with a stray one such as (0, 0) on a real map."""
    points = np.array([complex(*coordinates.get(bus, (np.nan, np.nan))) for bus in buses])
    known = points[np.isfinite(points)]
    if not len(known):
        return np.full_like(points, np.nan)
    distances = abs(points - complex(np.median(known.real), np.median(known.imag)))
    radius = np.quantile(distances[np.isfinite(points)], 0.75)
    return np.where(distances <= _STRAY_DISTANCE * radius, points, np.nan)


def _completed(known: Points, parents: Sequence[int]) -> Points:
    """Space unknown buses evenly between known ones, and let dead ends stick out as stubs."""
    points, placed = known.copy(), known[~np.isnan(known)]
    stub = abs(placed - placed.mean()).max() / np.sqrt(len(points)) / 2
    targets, hops = known.copy(), np.where(np.isnan(known), np.inf, 0)  # the nearest downstream
    for bus, parent in reversed(list(enumerate(parents))):
        if parent != _NO_PARENT and hops[bus] + 1 < hops[parent]:
            targets[parent], hops[parent] = targets[bus], hops[bus] + 1

    headings = _GOLDEN_TURN ** np.arange(len(points))
    for bus in np.flatnonzero(np.isnan(known)).tolist():
        parent = parents[bus]
        if parent == _NO_PARENT:
            anchor = targets[bus] if np.isfinite(hops[bus]) else placed[0]
            points[bus] = anchor + 2 * stub * np.exp(1j * np.angle(anchor - placed.mean()))
        elif np.isfinite(hops[bus]):
            points[bus] = points[parent] + (targets[bus] - points[parent]) / (hops[bus] + 1)
        else:
            if np.isinf(hops[parent]):  # fan out along the stub that this one continues
                headings[bus] = headings[parent] * np.exp(0.3j * np.angle(headings[bus]))
            points[bus] = points[parent] + stub * headings[bus]
    return points


def _schematic(parents: Sequence[int]) -> Points:
    """Run the longest path left to right, and each lateral on the nearest free level beside it."""
    # One more entry than buses: index -1, the sources' parent, is the root of it all.
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    depths, reaches = [0] * len(children), [0] * len(children)
    for bus, parent in enumerate(parents):
        children[parent].append(bus)
        depths[bus] = depths[parent] + 1
    for bus, parent in reversed(list(enumerate(parents))):
        reaches[parent] = max(reaches[parent], reaches[bus] + 1)

    points = np.zeros(len(children), complex)
    taken = {side: np.zeros(max(depths) + 1, int) for side in (-1, 1)}  # levels, at each depth
    pending = [(_NO_PARENT, 0)]  # a run's first bus, and its side of the trunk if it has one
    while pending:
        bus, side = pending.pop()
        level = 0
        if bus != _NO_PARENT:
            span = slice(depths[bus] - 1, depths[bus] + reaches[bus] + 1)
            side = side or min(taken, key=lambda candidate: taken[candidate][span].max())
            taken[side][span] = level = taken[side][span].max() + 1
        while True:
            points[bus] = complex(depths[bus], side * level)
            if not children[bus]:
                break
            bus, *laterals = sorted(children[bus], key=reaches.__getitem__, reverse=True)
            # The farthest lateral is placed first, so that no two cross.
            pending += [(lateral, side) for lateral in laterals]
    return points[:-1]
