"""Reading the nodes and the linear network out of a solved circuit.

Every element is taken as its primitive admittance matrix, so OpenDSS has already worked out each
connection, tap and line geometry.
"""

import json

import numpy as np

from gridgym.core.arrays import Complexes, Floats, Indices
from gridgym.feeder.circuit import classes, elements, phasors
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError
from gridgym.feeder.network import GROUND, STAMP, Grid, Nodes, Stamps, without_ground


def read_nodes(dss: Context) -> Nodes:
    """Read each node's name, base and voltage."""
    bus_base_v = {}
    for index, bus in enumerate(dss.Circuit.AllBusNames()):
        dss.Circuit.SetActiveBusi(index)
        bus_base_v[bus.lower()] = 1e3 * dss.Bus.kVBase()
    names = [name.lower() for name in dss.Circuit.YNodeOrder()]
    base_v = np.array([bus_base_v[name.rpartition(".")[0]] for name in names])
    if not base_v.all():
        bus = names[int(base_v.argmin())].rpartition(".")[0]
        raise FeederError(
            f"Bus {bus!r} has no voltage base, so its voltage has no value in per unit. After the "
            "last element, add 'Set VoltageBases=[...]' with each line-to-line kV, then "
            "'CalcVoltageBases'."
        )
    v_pu = phasors(dss.Circuit.YNodeVArray()) / base_v
    return Nodes(("ground", *names), np.append(1.0, base_v), np.append(0j, v_pu))


def read_grid(dss: Context, nodes: Nodes) -> Grid:
    """Read the lines, transformers, capacitors, reactors and sources."""
    stamps = _StampList()
    lines: list[str] = []
    capacitors: list[str] = []
    line_weights, links = [], []
    kinds = sorted(classes(dss, "TPDClass"), key=lambda kind: kind != "Line")  # factor order
    for element in elements(dss, *kinds):
        kind, _, name = element.partition(".")
        at, y = _primitive(dss, nodes)
        ends = at.reshape(dss.CktElement.NumTerminals(), -1).max(axis=1).tolist()
        links += [(ends[0], end) for end in ends[1:] if GROUND not in (ends[0], end)]
        factor = len(lines) + len(capacitors)
        if kind == "Line" and _scales_with_length(dss, name):
            mutual = y[: len(at) // 2, len(at) // 2 :]
            series = np.empty_like(y)
            series.reshape(2, len(mutual), 2, -1)[:] = mutual[:, None] * _SERIES_SIGNS
            stamps.add(at, series, factor, power=-1)
            stamps.add(at, y - series, factor, power=1)
            lines.append(name)
            line_weights.append(abs(nodes.v_pu[at] @ (series @ nodes.v_pu[at]).conj()))
        elif kind == "Capacitor" and capacitor_rating(dss):
            stamps.add(at, y, factor, power=1)
            capacitors.append(name)
        else:
            stamps.add(at, y)

    source_stamps = _StampList()
    source_current = np.zeros_like(nodes.v_pu)
    for _ in elements(dss, "Vsource"):
        at, y = _primitive(dss, nodes)
        source_stamps.add(at, y)
        drawn = phasors(dss.CktElement.Currents()) * nodes.base_v[at] / 1e3
        np.add.at(source_current, at, y @ nodes.v_pu[at] - drawn)
    source_current[GROUND] = 0
    return Grid(
        stamps.array(),
        source_stamps.array(),
        source_current,
        tuple(lines),
        np.array(line_weights),
        tuple(capacitors),
        np.array(links, dtype=np.intp).reshape(-1, 2),
    )


_SERIES_SIGNS = np.array([[-1, 1], [1, -1]]).reshape(2, 1, 2, 1)


def irregular_elements(dss: Context) -> list[str]:
    """Name what the native engine's symmetric matrix, linear in each length, cannot stand for."""
    names = []
    for element in elements(dss, "Vsource", "Reactor"):
        y = phasors(dss.CktElement.YPrim()).reshape(len(dss.CktElement.NodeRef()), -1)
        if abs(y - y.T).max() > 1e-9 * abs(y).max():
            names.append(f"{element} (Z2 differs from Z1)")
    dss.Text.Command("Get LongLineCorrection")
    return [*names, "LongLineCorrection"] if dss.Text.Result() == "Yes" else names


def _primitive(dss: Context, nodes: Nodes) -> tuple[Indices, Complexes]:
    """Return the active element's nodes and its admittance matrix between them."""
    at = np.asarray(dss.CktElement.NodeRef(), dtype=np.intp)
    siemens = phasors(dss.CktElement.YPrim()).reshape(len(at), len(at)).T
    base_v = nodes.base_v[at]
    return at, siemens * (base_v[:, None] * base_v / 1e3)


def _scales_with_length(dss: Context, line: str) -> bool:
    dss.Lines.Name(line)
    is_open = dss.CktElement.IsOpen(1, 0) or dss.CktElement.IsOpen(2, 0)
    return not (is_open or dss.Lines.IsSwitch())


def capacitor_rating(dss: Context) -> tuple[str, Floats] | None:
    """Return the property that sizes the active capacitor, and its value for each step.

    A tuned filter, or a bank given as a matrix, has no single rating to scale.
    """
    given = {key.lower(): value for key, value in json.loads(dss.Element.ToJSON()).items()}
    if any(np.any(given.get(key, 0)) for key in ("r", "xl", "harm", "cmatrix")):
        return None
    key = next((key for key in reversed(given) if key in ("kvar", "cuf")), "kvar")
    return key, np.array(dss.Properties.Value(key).strip("[] ").split(), dtype=float)


class _StampList:
    def __init__(self) -> None:
        self._parts: list[tuple[Indices, Indices, Complexes, int, int]] = []

    def add(self, at: Indices, y: Complexes, factor: int = 0, power: int = 0) -> None:
        rows, columns = y.nonzero()
        self._parts.append((at[rows], at[columns], y[rows, columns], factor, power))

    def array(self) -> Stamps:
        sizes = [len(part[0]) for part in self._parts]
        stamps = np.zeros(sum(sizes), STAMP)
        for field, values in zip(STAMP.names or (), zip(*self._parts, strict=True), strict=False):
            is_per_element = field in ("factor", "power")
            stamps[field] = np.repeat(values, sizes) if is_per_element else np.concatenate(values)
        return without_ground(stamps)
