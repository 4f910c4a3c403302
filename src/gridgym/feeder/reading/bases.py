"""Reading the nodes, each with the voltage that counts as 1 pu there."""

import itertools
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from gridgym.core.arrays import Complexes
from gridgym.feeder.access import classes, each, elements, phasors
from gridgym.feeder.contexts import Context
from gridgym.feeder.network import LAST_PHASE, Nodes

_SAME_VOLTAGE = 1e-3  # 0.208 kV is how a file has to say 120 V


class _Rating(NamedTuple):
    """A winding's rated volts, from phase to neutral."""

    volts: float
    is_split_phase: bool = False


def read_nodes(dss: Context) -> Nodes:
    """Read each node's name, base and voltage.

    A bus has the base that the file lists, or else that of the source or winding that feeds it.
    OpenDSS divides every listed base by √3, so a split-phase service always has its winding's.
    """
    volts = np.append(0j, phasors(dss.Circuit.YNodeVArray()))
    bases = {}
    for index, bus in enumerate(dss.Circuit.AllBusNames()):
        dss.Circuit.SetActiveBusi(index)
        bases[bus.lower()] = 1e3 * dss.Bus.kVBase()
    for bus, rating in _ratings(dss, volts, bases).items():
        is_misfit = rating.is_split_phase and abs(bases[bus] / rating.volts - 1) > _SAME_VOLTAGE
        if is_misfit or not bases[bus]:
            bases[bus] = rating.volts
    names = [name.lower() for name in dss.Circuit.YNodeOrder()]
    unfed_v = max(bases.values())
    base_v = np.array([1.0, *(bases[name.rpartition(".")[0]] or unfed_v for name in names)])
    return Nodes(("ground", *names), base_v, volts / base_v)


def _ratings(dss: Context, volts: Complexes, listed_v: dict[str, float]) -> dict[str, _Rating]:
    """Carry the sources' ratings along the lines, and change them at each transformer."""
    neighbours: dict[str, list[tuple[str, _Rating | None]]] = defaultdict(list)
    for _ in elements(dss, *set(classes(dss, "TPDClass")) - {"Transformer", "AutoTrans"}):
        for here, there in itertools.permutations(set(_buses(dss)), 2):
            neighbours[here].append((there, None))
    for _ in elements(dss, "Transformer", "AutoTrans"):
        for (here, near), (there, far) in itertools.permutations(_windings(dss, volts).items(), 2):
            is_regulator = near.volts == far.volts and not far.is_split_phase
            neighbours[here].append((there, None if is_regulator else far))

    source, ratings = dss.Vsources, dict[str, _Rating]()
    for _ in each(source):
        rated_v = 1e3 * source.BasekV() / (3**0.5 if source.Phases() > 1 else 1.0)
        ratings[_buses(dss)[0]] = _Rating(rated_v)
    waiting = deque(ratings)
    while waiting:
        here = waiting.popleft()
        inherited = ratings[here]
        if listed_v[here] and not inherited.is_split_phase:
            inherited = _Rating(listed_v[here])
        for there, rating in neighbours[here]:
            if there not in ratings:
                ratings[there] = rating or inherited
                waiting.append(there)
    return ratings


def _buses(dss: Context) -> list[str]:
    return [bus.partition(".")[0].lower() for bus in dss.CktElement.BusNames()]


def _windings(dss: Context, volts: Complexes) -> dict[str, _Rating]:
    """Return the active transformer's rating at each of its buses."""
    active, buses = dss.CktElement, _buses(dss)
    kvs = np.array(dss.Properties.Value("kvs").strip("[] ,").split(","), dtype=float)
    conductors = np.reshape(active.NodeOrder(), (len(buses), -1))
    nodes = np.reshape(active.NodeRef(), conductors.shape)
    ratings, legs = {}, dict[str, complex]()
    for bus, kv, ends, at in zip(buses, kvs.tolist(), conductors, nodes, strict=True):
        is_phase = (ends >= 1) & (ends <= LAST_PHASE)
        if active.NumPhases() > 1 or is_phase.all():
            ratings[bus] = _Rating(1e3 * kv / 3**0.5)
            continue
        leg = volts[at[is_phase]].sum() - volts[at[~is_phase]].sum()
        ratings[bus] = _Rating(1e3 * kv, bool(abs(leg + legs.get(bus, leg)) < 0.3 * abs(leg)))
        legs[bus] = leg
    return ratings
