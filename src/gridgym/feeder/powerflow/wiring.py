"""Making a circuit in OpenDSS obey a problem's inputs for its loads, plants and batteries."""

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.feeder.access import each, select
from gridgym.feeder.contexts import Context
from gridgym.feeder.equipment import Battery, Plant, Unit
from gridgym.feeder.language.syntax import quote
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.reading.units import darken, define_ones, silence

_VARIABLE = 0  # the status of a load that follows its shape


class Wiring:
    """Loads follow shapes of one point, and PVSystems their irradiance. The rest are generators."""

    def __init__(self, dss: Context, problem: Problem) -> None:
        self._dss = dss
        self._shapes: list[tuple[int, list[int]]] = []
        self._pv_systems: list[tuple[int, Plant, list[int]]] = []
        self._generators: list[tuple[int, float, list[int]]] = []
        self._wire_loads(problem)
        define_ones(dss)
        for unit, inputs in zip(problem.feeder.units, problem.unit_inputs.tolist(), strict=True):
            if isinstance(unit, Plant) and unit.element:
                darken(dss, unit)
                self._pv_systems.append((select(dss.PVsystems, unit.name).Idx(), unit, inputs))
            elif not unit.is_autonomous:
                if isinstance(unit, Battery) and unit.element:
                    silence(dss, unit)
                self._add_generators(unit, inputs)

    def _wire_loads(self, problem: Problem) -> None:
        dss, load = self._dss, self._dss.Loads
        dss.Text.Command("Set LoadMult=1 Year=0")  # both are part of each load's kVA already
        pairs, followed = np.unique(problem.load_inputs, axis=0, return_inverse=True)
        for index, pair in enumerate(pairs.tolist()):
            dss.Text.Command(f"New LoadShape.gridgym_load{index} npts=1 interval=1 mult=1 qmult=1")
            self._shapes.append((select(dss.LoadShape, f"gridgym_load{index}").Idx(), pair))
        for kva, index, _ in zip(
            problem.load_kva.tolist(), followed.ravel().tolist(), each(load), strict=True
        ):
            load.Status(_VARIABLE)
            load.Daily(f"gridgym_load{index}")
            load.Yearly(f"gridgym_load{index}")
            load.kW(kva.real)
            load.kvar(kva.imag)  # second, since setting kW rescales it

    def _add_generators(self, unit: Unit, inputs: list[int]) -> None:
        for a, b in unit.branches:
            self._dss.Text.Command(
                f"New Generator.gridgym_{len(self._generators)} phases=1 "
                f"bus1={quote(f'{unit.bus}.{a}.{b}')} kV={unit.rated_v / 1e3} kW=0 kvar=0 "
                f"conn={'delta' if unit.is_lone_delta else 'wye'} "
                f"status=fixed vminpu={unit.limits[0]} vmaxpu={unit.limits[1]}"
            )
            self._generators.append((self._dss.Generators.Count(), 1 / len(unit.branches), inputs))

    def apply(self, inputs: Floats) -> None:
        shape, pv, generator = self._dss.LoadShape, self._dss.PVsystems, self._dss.Generators
        values = inputs.tolist()
        for index, (kw, kvar) in self._shapes:
            shape.Idx(index)
            shape.PMult([values[kw]])
            shape.QMult([values[kvar]])
        for index, plant, (kw, kvar) in self._pv_systems:
            pv.Idx(index)
            if plant.is_autonomous:
                pv.Irradiance(values[kw] / (plant.kw or 1.0))
            else:
                pv.Irradiance(values[kw])
                pv.kvar(values[kvar])
        for index, share, (kw, kvar) in self._generators:
            generator.Idx(index)
            generator.kW(share * values[kw])
            generator.kvar(share * values[kvar])
