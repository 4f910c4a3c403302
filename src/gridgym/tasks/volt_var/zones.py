"""Dividing a feeder's devices and sensors among agents."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from gridgym.core import validation
from gridgym.core.arrays import Indices
from gridgym.tasks.volt_var.graph import NOWHERE, Graph
from gridgym.tasks.volt_var.model import VoltVarModel


def divide(
    model: VoltVarModel, zones: int | Mapping[str, Sequence[str]]
) -> dict[str, tuple[list[str], list[int]]]:
    """Return each zone's devices, and the columns of the observation that it sees.

    A count splits the network into connected parts with about as many actions each. With the
    devices given, each bus goes to the zone of the nearest one.
    """
    graph = model.graph()
    edges = (np.ones(graph.edge_index.shape[1]), graph.edge_index.astype(np.int32))
    network = scipy.sparse.csr_array(edges, (len(graph.buses),) * 2)
    bus_of = dict(zip(model.action_names, graph.action_bus.tolist(), strict=True))
    if isinstance(zones, Mapping):
        owner = {bus_of[device]: zone for zone, own in enumerate(zones.values()) for device in own}
        nearest = dijkstra(network, indices=list(owner), min_only=True, return_predecessors=True)[2]
        zone_of = np.array([owner.get(bus, NOWHERE) for bus in nearest.tolist()])
    else:
        count = validation.integer("zones", zones, at_least=1, at_most=len(set(bus_of.values())))
        zone_of = _split(graph, network, count)
        zones = {
            f"zone{zone}": [device for device, bus in bus_of.items() if zone_of[bus] == zone]
            for zone in range(count)
        }
    divided, places = {}, graph.observation_bus
    for zone, (agent, own) in enumerate(zones.items()):
        in_zone = np.flatnonzero((places == NOWHERE) | (zone_of[places] == zone)).tolist()
        measured = [column for device in own for column in model.layout.local_columns(device)]
        divided[agent] = list(own), sorted({*in_zone, *measured})
    return divided


def _split(graph: Graph, network: scipy.sparse.csr_array, count: int) -> Indices:
    """Cut branches off a spanning tree, each as near as can be to its share of what is left."""
    source = int(graph.node_features[:, graph.node_feature_names.index("is_source")].argmax())
    order, parents = breadth_first_order(network, source)
    actions = np.bincount(graph.action_bus, minlength=len(graph.buses))
    zone_of = np.zeros(len(graph.buses), np.intp)
    for zone in range(count - 1, 0, -1):
        is_left = zone_of == 0
        below = np.column_stack([actions, actions > 0]) * is_left[:, None]
        total, sites = below.sum(axis=0)
        for bus in order[:0:-1]:
            below[parents[bus]] += below[bus]
        leaves_enough = (below[:, 1] > 0) & (sites - below[:, 1] >= zone)
        misfit = np.where(leaves_enough, abs(below[:, 0] - total / (zone + 1)), np.inf)
        zone_of[order[1:][misfit[order[1:]].argmin()]] = zone
        for bus in order[1:]:
            if zone_of[parents[bus]] == zone and is_left[bus]:
                zone_of[bus] = zone
    return zone_of
