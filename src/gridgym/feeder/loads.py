"""Reading loads and generators as branches between two nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes, Mask
from gridgym.feeder.circuit import each
from gridgym.feeder.contexts import Context
from gridgym.feeder.network import BRANCH, Branches, LoadModel, Nodes

_GENERATOR_MODELS = {1: LoadModel.GENERATOR, 2: LoadModel.IMPEDANCE}
_VARIABLE, _FIXED = 0, 1  # a load's status; the third is "exempt" from the load multiplier


@dataclass(frozen=True, eq=False)
class Loads:
    """The enabled loads, in OpenDSS's order."""

    names: tuple[str, ...]
    kva: Complexes  # at rated voltage, with the file's own load multiplier
    fixed_kvar: Mask  # its model keeps the vars from following the watts
    branches: Branches
    obey_multiplier: bool  # whether OpenDSS's one load multiplier can scale them all


def read_loads(dss: Context, nodes: Nodes) -> Loads:
    """Read every enabled load."""
    load, multiplier = dss.Loads, dss.Solution.LoadMult()
    names, kva, models, statuses, branches = [], [], [], [], []
    for element, _ in enumerate(each(load)):
        names.append(load.Name())
        models.append(model := int(load.Model()))
        statuses.append(status := int(load.Status()))
        scale = multiplier if status == _VARIABLE else 1.0
        kva.append(complex(scale * load.kW(), (1.0 if _fixes_kvar(model) else scale) * load.kvar()))
        limits = (float(dss.Properties.Value("vlowpu")), load.Vminpu(), load.Vmaxpu())
        zipv = load.ZipV() if model == LoadModel.ZIP else 0.0
        law = (model, limits, (load.CVRwatts(), load.CVRvars()), zipv)
        branches += _branches(dss, load, nodes, element, kva[-1], law)
    fixed_kvar = np.array([_fixes_kvar(model) for model in models], dtype=bool)
    obey = set(statuses) == {_VARIABLE} and not fixed_kvar.any()
    return Loads(tuple(names), np.array(kva), fixed_kvar, np.array(branches, BRANCH), obey)


def _fixes_kvar(model: int) -> bool:
    return model in (LoadModel.FIXED_KVAR, LoadModel.FIXED_REACTANCE)


def read_generators(dss: Context, nodes: Nodes) -> tuple[Branches, list[str]]:
    """Read the generators, whose output is constant. Also name those of an uncovered model."""
    generator, branches, uncovered = dss.Generators, [], []
    for element, _ in enumerate(each(generator)):
        if generator.Model() not in _GENERATOR_MODELS:
            uncovered.append(f"Generator.{generator.Name()} (model {generator.Model()})")
            continue
        scale = 1.0 if generator.Status() == _FIXED else dss.Solution.GenMult()
        kva = -scale * complex(generator.kW(), generator.kvar())
        limits = (0.0, generator.Vminpu(), generator.Vmaxpu())
        law = (_GENERATOR_MODELS[generator.Model()], limits, 0.0, 0.0)
        branches += _branches(dss, generator, nodes, element, kva, law)
    return np.array(branches, BRANCH), uncovered


def _branches(
    dss: Context, device: Any, nodes: Nodes, element: int, kva: complex, law: tuple[Any, ...]
) -> list[tuple[Any, ...]]:
    pairs = phase_pairs(dss.CktElement.NodeRef(), dss.CktElement.NumPhases(), device.IsDelta())
    is_rated_line_to_line = len(pairs) > 1 and not device.IsDelta()
    rated_v = 1e3 * device.kV() / (3**0.5 if is_rated_line_to_line else 1.0)
    share = kva / len(pairs)
    return [
        (element, pair, rated_v / nodes.base_v[max(pair)], share.real, share.imag, *law)
        for pair in pairs
    ]


def phase_pairs(terminal: Iterable[int], phases: int, is_delta: bool) -> list[tuple[int, int]]:
    """Return the two ends of each phase of a load, generator or PV system."""
    at = [int(end) for end in terminal]
    return [(at[phase], at[(phase + 1) % len(at) if is_delta else -1]) for phase in range(phases)]
