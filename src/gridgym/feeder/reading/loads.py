"""Reading loads and generators as branches between two nodes, with the shapes that they follow."""

import dataclasses
import functools
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes
from gridgym.feeder.access import Properties, admittance, each, edit, rebuild
from gridgym.feeder.contexts import Context
from gridgym.feeder.equipment import Loads
from gridgym.feeder.network import BRANCH, LoadModel, Nodes, phase_pairs
from gridgym.feeder.reading.shapes import Shape, Shapes
from gridgym.feeder.series import Series

_GENERATOR_MODELS = (1, 2)  # constant power, and constant impedance


def read_loads(dss: Context, nodes: Nodes, shapes: Shapes) -> Loads:
    """Read every enabled load. This spoils the circuit's shapes, so it comes last."""
    load, read = dss.Loads, Properties(dss)
    names, followed, fixed_kvar, branches = [], [], [], []
    for element, _ in enumerate(each(load)):
        names.append(load.Name())
        model = int(load.Model())
        limits = (read.number("vlowpu"), load.Vminpu(), load.Vmaxpu())
        zipv = load.ZipV() if model == LoadModel.ZIP else 0.0
        law = (model, limits, (load.CVRwatts(), load.CVRvars()), zipv)
        branches += _branches(dss, load, nodes, element, law)
        fixed_kvar.append(_fixes_kvar(model))
        followed.append(shapes.followed())
    rebuild(dss)
    kva = _nominal_kva(dss)
    own = [shapes.load_shape(name) for name in followed]

    # With every shape at 1, OpenDSS shows what its multiplier, growth and power factors come to.
    for name in set(followed) - {""}:
        q = 0 if shapes.load_shape(name).is_actual else 1
        edit(dss, f"LoadShape.{name}", f"npts=1 interval=1 mult=[1] qmult=[{q}]")
    for name, _ in zip(followed, each(load), strict=True):
        if name:
            load.Daily(name)
            load.Yearly(name)
    dss.Text.Command(f"Set Mode={'yearly' if shapes.is_yearly else 'daily'}")
    rebuild(dss)
    shaped_kva, series = _shaped(own, _nominal_kva(dss))
    shaped_kva.imag[fixed_kvar] = kva.imag[fixed_kvar]
    return Loads(
        tuple(names),
        kva,
        shaped_kva,
        series,
        np.array(fixed_kvar, bool),
        np.array(branches, BRANCH),
    )


def _fixes_kvar(model: int) -> bool:
    return model in (LoadModel.FIXED_KVAR, LoadModel.FIXED_REACTANCE)


def _nominal_kva(dss: Context) -> Complexes:
    """Return what each load now draws at its rated voltage, which only its admittance shows."""
    load, read, powers = dss.Loads, Properties(dss), []
    for _ in each(load):
        phases, is_delta = dss.CktElement.NumPhases(), load.IsDelta()
        y = admittance(dss)[0, 1 if is_delta else -1]
        kva = -phases * y.conjugate() * rated_volts(load.kV(), phases, is_delta) ** 2 / 1e3
        kvar = kva.imag * dss.Solution.Frequency() / read.number("basefreq")
        powers.append(complex(kva.real, load.kvar() if _fixes_kvar(load.Model()) else kvar))
    return np.array(powers, complex)


def read_generators(dss: Context, nodes: Nodes, shapes: Shapes) -> Loads:
    """Read the generators whose power is constant or an impedance's."""
    generator, read, multiplier = dss.Generators, Properties(dss), dss.Solution.GenMult()
    dss.Solution.GenMult(1.0)
    rebuild(dss)
    names, kva, followed, branches = list[str](), [], [], []
    for _ in each(generator):
        if generator.Model() not in _GENERATOR_MODELS:
            continue
        limits = (1.0, 1.0) if generator.Model() == 2 else (generator.Vminpu(), generator.Vmaxpu())
        is_lone_delta = generator.IsDelta() and generator.Phases() == 1
        law = (LoadModel.LONE_DELTA if is_lone_delta else LoadModel.GENERATOR, (0.0, *limits), 0, 0)
        branches += _branches(dss, generator, nodes, len(names), law)
        names.append(generator.Name())
        is_fixed = read.word("status") == "fixed"
        kva.append((-1.0 if is_fixed else -multiplier) * complex(generator.kW(), generator.kvar()))
        followed.append(shapes.followed())
    own, rated = [shapes.load_shape(name) for name in followed], np.array(kva, complex)
    shaped_kva, series = _shaped(own, np.where([shape.is_actual for shape in own], -1.0, rated))
    never = np.zeros(len(names), bool)
    return Loads(tuple(names), rated, shaped_kva, series, never, np.array(branches, BRANCH))


def _shaped(
    shapes: list[Shape], unit_kva: Complexes
) -> tuple[Complexes, tuple[tuple[Series, Series], ...]]:
    """Return each element's power where its series are 1, and the series of its kW and kvar.

    `unit_kva` is its power where its shape is 1, and for a shape in kW has no kvar of its own.
    """

    @functools.cache
    def by_peak(shape: Shape, kvar_per_kw: float | None = None) -> tuple[float, Series]:
        series = shape.p
        if shape.q and kvar_per_kw is not None:  # a kvar of 0 stands for the load's power factor
            kvar = np.where(shape.q.values == 0, kvar_per_kw * shape.p.values, shape.q.values)
            series = dataclasses.replace(shape.q, values=kvar)
        peak = float(series.values[abs(series.values).argmax()]) or 1.0
        return peak, dataclasses.replace(series, values=series.values / peak)

    powers, followed = [], []
    for shape, kva in zip(shapes, unit_kva.astype(complex).tolist(), strict=True):
        p, q = shape.p, shape.q or shape.p
        if shape.is_actual:
            peak_kw, p = by_peak(shape)
            sign, kvar_per_kw = kva.real, round(kva.imag / kva.real, 12)
            peak_kvar, q = by_peak(shape, kvar_per_kw) if shape.q else (peak_kw * kvar_per_kw, p)
            kva = sign * complex(peak_kw, peak_kvar)
        powers.append(kva)
        followed.append((p, q))
    return np.array(powers, complex), tuple(followed)


def rated_volts(kv: float, phases: int, is_delta: bool) -> float:
    """Return the rated voltage across each phase of a load, generator, inverter or winding."""
    return float(1e3 * kv / (3**0.5 if phases > 1 and not is_delta else 1.0))


def _branches(
    dss: Context, device: Any, nodes: Nodes, element: int, law: tuple[Any, ...]
) -> list[tuple[Any, ...]]:
    phases, is_delta = dss.CktElement.NumPhases(), device.IsDelta()
    rated_v = rated_volts(device.kV(), phases, is_delta)
    return [
        (element, pair, rated_v / nodes.base_v[max(pair)], 1 / phases, *law)
        for pair in phase_pairs(dss.CktElement.NodeRef(), phases, is_delta)
        if pair[0] != pair[1]
    ]
