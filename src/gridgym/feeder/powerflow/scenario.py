"""One scenario of a problem, as a live circuit in an OpenDSS context of its own."""

import weakref
from typing import Any

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.feeder import circuit, contexts
from gridgym.feeder.circuit import CONTROLS_OFF, CONTROLS_STATIC, each, elements, phasors
from gridgym.feeder.grid import capacitor_rating
from gridgym.feeder.library import DSSException
from gridgym.feeder.network import Branches
from gridgym.feeder.plants import add_plants
from gridgym.feeder.positions import Positions
from gridgym.feeder.powerflow import load_laws
from gridgym.feeder.powerflow.problem import Problem

_TOO_MANY_CONTROL_ITERATIONS = 485


class Scenario:
    """A circuit that can be reset exactly, solved, and copied in mid-episode."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._dss = contexts.acquire()
        self.release = weakref.finalize(self, contexts.release, self._dss)
        self._build()

    def _build(self) -> None:
        dss, feeder = self._dss, self._problem.feeder
        feeder.circuit.compile(dss)
        feeder.circuit.settle(dss)
        kinds = set(circuit.classes(dss, "TPCClass")) - {"Vsource", "Isource", "Load"}
        self._other_devices = list(elements(dss, *sorted(kinds)))
        shunts = elements(dss, "Capacitor", "Reactor", "Fault")
        self._lossy_shunts = [name for name in shunts if _is_lossy_shunt(dss, name)]

        self._first_plant = dss.Generators.Count() + 1
        add_plants(dss, feeder.plants, feeder.nodes)
        self._plant_shares = [
            (index, 1 / len(plant.branches))
            for index, plant in enumerate(feeder.plants)
            for _ in plant.branches
        ]
        self._loads = list(each(dss.Loads))
        self._by_multiplier = feeder.loads.obey_multiplier and self._problem.shapes == 1
        self._file_multiplier = dss.Solution.LoadMult()
        dss.Solution.LoadMult(1.0)

        self._lengths = [_select(dss.Lines, name).Length() for name in feeder.grid.lines]
        self._ratings = []
        for name in feeder.grid.capacitors:
            _select(dss.Capacitors, name)
            self._ratings.append(capacitor_rating(dss))
        self._factors = np.ones(feeder.grid.factor_count)
        self._first_positions = Positions.read(dss)
        # A reversible regulator remembers its direction, and nothing but a rebuild clears that.
        self._has_memory = any(dss.RegControls.IsReversible() for _ in each(dss.RegControls))
        self._controls_ran = False

    def reset(self, factors: Floats) -> None:
        """Put back everything that an episode changes, each from its stored base value."""
        if self._controls_ran and self._has_memory:
            self._build()
        dss, grid = self._dss, self._problem.feeder.grid
        self._factors = factors.copy()
        line_factors, capacitor_factors = np.split(factors, [len(grid.lines)])
        for name, length in zip(grid.lines, (line_factors * self._lengths).tolist(), strict=True):
            _select(dss.Lines, name).Length(length)
        for name, factor, rating in zip(
            grid.capacitors, capacitor_factors, self._ratings, strict=True
        ):
            assert rating is not None
            circuit.edit(dss, f"Capacitor.{name}", f"{rating[0]}={(factor * rating[1]).tolist()}")
        self._first_positions.restore(dss)
        self._apply(self._problem.base_inputs)
        # Lines made from a geometry take up a new length only at a new frequency.
        frequency_hz = dss.Solution.Frequency()
        for passing_hz in (frequency_hz + 1, frequency_hz):
            dss.Solution.Frequency(passing_hz)
            circuit.restart(dss)

    def solve(self, inputs: Floats, controls_active: bool) -> bool:
        """Solve, and return whether that converged."""
        self._apply(inputs)
        self._controls_ran |= controls_active
        if self._attempt(controls_active):
            return True
        own, *widened = load_laws.attempts(self._problem.feeder.loads.branches)
        converged = False
        for branches in widened:
            self._set_limits(branches, inputs)
            if converged := self._attempt(controls_active):
                break
        if widened:
            self._set_limits(own, inputs)
        return converged

    def _attempt(self, controls_active: bool) -> bool:
        solution = self._dss.Solution
        solution.ControlMode(CONTROLS_STATIC if controls_active else CONTROLS_OFF)
        try:
            solution.Solve()
        except DSSException as error:
            # Controls that hunt are stopped where they stand, which is a state like any other.
            is_hunting = controls_active and error.args[0] == _TOO_MANY_CONTROL_ITERATIONS
            self._dss.Text.Command("Set ControlMode=Off")  # a command clears the error's abort flag
            return is_hunting and self._attempt(controls_active=False)
        return bool(solution.Converged())

    def _set_limits(self, branches: Branches, inputs: Floats) -> None:
        load = self._dss.Loads
        for branch in branches[load_laws.jumping(self._problem.feeder.loads.branches)]:
            load.Idx(self._loads[branch["element"]])
            load.Vminpu(float(branch["limits"][1]))
            load.Vmaxpu(float(branch["limits"][2]))
        # That would put the present load into OpenDSS's matrix, and change its path from here on.
        self._apply(self._problem.base_inputs)
        self._dss.Solution.BuildYMatrix(2, False)
        self._apply(inputs)

    def _apply(self, inputs: Floats) -> None:
        dss, problem, values = self._dss, self._problem, inputs.tolist()
        if self._by_multiplier:
            dss.Solution.LoadMult(self._file_multiplier * values[problem.inputs["load"].start])
        else:
            rated_kva = problem.feeder.loads.kva.view(float).reshape(-1, 2)
            powers = (rated_kva * inputs[problem.load_inputs]).tolist()
            for index, (kw, kvar) in zip(self._loads, powers, strict=True):
                _set_power(dss.Loads, index, kw, kvar)
        kw, kvar = values[problem.inputs["kw"]], values[problem.inputs["kvar"]]
        for index, (plant, share) in enumerate(self._plant_shares, start=self._first_plant):
            _set_power(dss.Generators, index, share * kw[plant], share * kvar[plant])

    def v_pu(self) -> Floats:
        """Return each node's voltage, (nodes, 2)."""
        return self._volts() / self._problem.feeder.nodes.base_v[:, None]

    def _volts(self) -> Floats:
        """View OpenDSS's own vector of voltages, ground first."""
        size = len(self._problem.feeder.nodes.names)
        memory = self._dss.dss_ffi.buffer(self._dss.YMatrix.VVector(), 16 * size)
        return np.frombuffer(memory).reshape(size, 2)

    def loss_and_load_kw(self, inputs: Floats) -> tuple[float, float]:
        """Return the network's losses, and by balance what the loads draw."""
        whole, problem = self._dss.Circuit, self._problem
        loss_kw = whole.Losses()[0] / 1e3 + self._drawn_kw(self._lossy_shunts)
        solar_kw = sum(inputs[problem.inputs["kw"]].tolist())
        supplied_kw = solar_kw - whole.TotalPower()[0] - self._drawn_kw(self._other_devices)
        return loss_kw, supplied_kw - loss_kw

    def _drawn_kw(self, names: list[str]) -> float:
        total_kw = 0.0
        for name in names:
            self._dss.Circuit.SetActiveElement(name)
            total_kw += self._dss.CktElement.Losses()[0] / 1e3
        return total_kw

    def __getstate__(self) -> dict[str, Any]:
        if not self.release.alive:
            raise ValueError("A closed env cannot be copied.")
        is_solved = self._dss.YMatrix.SolutionInitialized()
        return {
            "problem": self._problem,
            "factors": self._factors,
            "positions": Positions.read(self._dss),
            "volts": self._volts().copy() if is_solved else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Scenario.__init__(self, state["problem"])
        self.reset(state["factors"])
        state["positions"].restore(self._dss)
        if state["volts"] is not None:
            self._volts()[:] = state["volts"]
            self._dss.YMatrix.SolutionInitialized(True)


def _select(interface: Any, name: str) -> Any:
    interface.Name(name)
    return interface


def _set_power(interface: Any, index: int, kw: float, kvar: float) -> None:
    interface.Idx(index)
    interface.kW(kw)
    interface.kvar(kvar)  # second, since setting kW rescales it


def _is_lossy_shunt(dss: contexts.Context, name: str) -> bool:
    """Whether the active element has losses that OpenDSS leaves out of its total."""
    is_lossy = phasors(dss.CktElement.YPrim()).real.any()
    return bool(is_lossy and _select(dss.PDElements, name).IsShunt())
