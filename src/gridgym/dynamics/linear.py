"""A case's small swings about its state of rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gridgym.core.arrays import Floats
from gridgym.dynamics.case import Case, PathLike, read_case
from gridgym.dynamics.plant import Plant, Slopes
from gridgym.dynamics.system import System

_SLOWEST_RAD_S, _LEAST_ROTOR_SHARE = 0.6, 0.3


class Linearisation(NamedTuple):
    """x' = a x + b u, where u has the signals into the exciters. The rest are over the rotors."""

    a: Floats
    b: Floats
    names: tuple[str, ...]
    angles: list[int]  # where each one's angle in rad lies in x
    slips: list[int]  # and its speed in pu
    powers: Floats  # (rotors, states) its electrical power, on its own base


def linearise(case: Case, driven: Sequence[str] = ()) -> Linearisation:
    """Differentiate the very equations that are simulated. `driven` names the units with inputs."""
    system = System(case, driven)
    rotors = [unit for unit in system.units if unit.inertia_s]
    plant = Plant(system, list(system.signals.values()), [unit.air_gap for unit in rotors])
    states, rates = plant.equations.states.T.astype(np.intp)
    by, of = np.concatenate([states, plant.inputs]), np.concatenate([rates, plant.outputs])
    slopes, n = Slopes(plant.equations, plant.at_rest(case.flow))(of, by), len(states)
    place, register = {r: k for k, r in enumerate(states.tolist())}, system.diagram.register
    return Linearisation(
        a=slopes[:n, :n],
        b=slopes[:n, n:],
        names=tuple(unit.name for unit in rotors),
        angles=[place[register(unit.angle_rad)] for unit in rotors],
        slips=[place[register(unit.slip)] for unit in rotors],
        powers=slopes[n:, :n],
    )


def swing_modes(raw: PathLike, dyr: PathLike, *, ignore_models: Sequence[str] = ()) -> pd.DataFrame:
    """Return the modes in which a PSS/E case's rotors swing, the least damped first.

    Each has its `frequency_hz`, its `damping_ratio`, and the `machines` that take most part.
    """
    return modes_of(linearise(read_case(raw, dyr, ignore_models)))


def modes_of(model: Linearisation) -> pd.DataFrame:
    """Return the table of `swing_modes`."""
    modes = []
    if model.names:
        values, left, right = linalg.eig(model.a, left=True)
        for k in np.flatnonzero(values.imag > _SLOWEST_RAD_S):
            part = abs(left[:, k] * right[:, k])
            by_rotor = (part[model.angles] + part[model.slips]) / part.sum()
            if by_rotor.sum() > _LEAST_ROTOR_SHARE:
                most = [i for i in np.argsort(-by_rotor)[:3] if by_rotor[i] > 0.2 * by_rotor.max()]
                names = ", ".join(model.names[i] for i in most)
                modes.append(
                    (values[k].imag / (2 * np.pi), -values[k].real / abs(values[k]), names)
                )
    table = pd.DataFrame(modes, columns=["frequency_hz", "damping_ratio", "machines"])
    return table.sort_values("damping_ratio", ignore_index=True)
