"""One scenario of a problem, as a live circuit in an OpenDSS context of its own."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.feeder import contexts
from gridgym.feeder.access import classes, edit, elements, rebuild, select
from gridgym.feeder.circuit import Built
from gridgym.feeder.library import DSSException
from gridgym.feeder.network import Branches
from gridgym.feeder.positions import ControlRounds
from gridgym.feeder.powerflow import load_laws
from gridgym.feeder.powerflow.clock import Clock
from gridgym.feeder.powerflow.problem import HOUR, Problem
from gridgym.feeder.powerflow.wiring import Wiring
from gridgym.feeder.reading.grid import capacitor_rating


class Outcome(NamedTuple):
    """What `Scenario.solve` leaves."""

    v_pu: Floats  # (nodes, 2)
    positions: Floats
    loss_kw: float
    load_kw: float
    head_kva: Floats  # kW and kvar
    converged: bool
    is_restless: bool
    is_hunting: bool


class Order(NamedTuple):
    """A call of one row's `Scenario`."""

    row: int
    method: str
    arguments: tuple[Any, ...]


class Scenarios:
    """A scenario for each row."""

    def __init__(self, problem: Problem, rows: int) -> None:
        self._scenarios = [Scenario(problem) for _ in range(rows)]

    def carry_out(self, orders: list[Order]) -> list[Any]:
        return [getattr(self._scenarios[row], name)(*given) for row, name, given in orders]


class Scenario:
    """A circuit that can be reset exactly, and solved interval by interval."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._dss = contexts.acquire()
        weakref.finalize(self, contexts.release, self._dss).atexit = False
        # Nothing but a rebuild clears what a reversible regulator or another device remembers.
        reversible = any(getattr(c.rule, "can_reverse", False) for c in problem.controls)
        self._has_memory = reversible or bool(problem.uncovered)
        self._unrest = False, False
        self._build()

    def _build(self) -> None:
        dss, problem, feeder = self._dss, self._problem, self._problem.feeder
        built = Built(feeder.circuit, dss)
        for name in set(built.controls) - set(problem.control_names):
            edit(dss, name, "enabled=no")
        self._positions = built.positions
        self._clock = Clock(built, problem)
        self._wiring = Wiring(dss, problem)
        self._lengths = [select(dss.Lines, name).Length() for name in feeder.grid.lines]
        self._ratings = []
        for name in feeder.grid.capacitors:
            select(dss.Capacitors, name)
            self._ratings.append(capacitor_rating(dss))

        dss.Solution.BuildYMatrix(2, True)
        place = {name.lower(): index + 1 for index, name in enumerate(dss.Circuit.YNodeOrder())}
        self._node_count = len(place)
        self._nodes = np.array([place.get(name, 0) for name in feeder.nodes.names])
        names = dss.Circuit.AllElementNames()
        self._is_network = np.isin(names, list(elements(dss, *classes(dss, "TPDClass"))))
        self._is_load = np.isin(names, list(elements(dss, "Load")))
        self._has_run = False

    def reset(self, factors: Floats) -> None:
        """Put back everything that an episode changes, each from its stored base value."""
        if self._has_run and self._has_memory:
            self._build()
        dss, grid = self._dss, self._problem.feeder.grid
        line_factors, capacitor_factors = np.split(factors, [len(grid.lines)])
        for name, length in zip(grid.lines, (line_factors * self._lengths).tolist(), strict=True):
            select(dss.Lines, name).Length(length)
        for name, factor, rating in zip(
            grid.capacitors, capacitor_factors, self._ratings, strict=True
        ):
            assert rating is not None
            edit(dss, f"Capacitor.{name}", f"{rating[0]}={(factor * rating[1]).tolist()}")
        self._positions.restore(grid.first_positions)
        self._at = grid.first_positions
        self._clock.rewind()
        self._folded_inputs = self._problem.base_inputs
        self._wiring.apply(self._folded_inputs)
        rebuild(dss)  # or a line made from a geometry would keep its old length

    def solve(self, inputs: Floats, positions: Floats, first_round: int, end_round: int) -> Outcome:
        """Solve, then give the controls these rounds. With any, the interval counts as lived."""
        self._has_run |= end_round > 0
        self._clock.show(float(inputs[HOUR]), is_lived=end_round > 0)
        if (positions != self._at).any():
            self._positions.write(positions)
        self._wiring.apply(inputs)
        self._dss.Solution.InitSnap()
        converged, is_restless, is_hunting = self._solve(inputs), True, False
        if first_round == 0 < end_round:
            self._rounds = ControlRounds(self._dss, self._positions)
        for _ in range(first_round, end_round):
            if not (converged and is_restless):
                break
            if is_restless := self._rounds.act():
                converged, is_hunting = self._solve(inputs), self._rounds.is_hunting
                is_restless = not is_hunting
        while converged and self._clock.limit_storage():
            converged = self._solve(inputs)
        if first_round == end_round > 0:  # a solve between two rounds changes neither
            is_restless, is_hunting = self._unrest
        self._unrest = is_restless, is_hunting
        self._at = self._positions.read() if end_round else positions
        kw = np.asarray(self._dss.Circuit.AllElementLosses())[::2]
        powers = float(kw[self._is_network].sum()), float(kw[self._is_load].sum())
        head_kva = -np.asarray(self._dss.Circuit.TotalPower())
        return Outcome(
            self._v_pu(), self._at, *powers, head_kva, converged, is_restless, is_hunting
        )

    def _solve(self, inputs: Floats) -> bool:
        if self._dss.Solution.SystemYChanged():
            self._folded_inputs = inputs
        if self._attempt():
            return True
        own, *widened = load_laws.attempts(self._problem.feeder.loads.branches)
        converged = False
        for branches in widened:
            self._set_limits(branches, inputs)
            if converged := self._attempt():
                break
        if widened:
            self._set_limits(own, inputs)
        return converged

    def _attempt(self) -> bool:
        solution, is_first = self._dss.Solution, not self._dss.YMatrix.SolutionInitialized()
        try:
            solution.SolveNoControl()
            # Setting up a generator of model 3 leaves the matrix behind the elements' admittances.
            if is_first and self._problem.uncovered:
                solution.BuildYMatrix(2, False)
                solution.SolveNoControl()
        except DSSException:
            self._dss.Text.Command("Get Mode")  # any command clears the error's abort flag
            return False
        return bool(solution.Converged())

    def _set_limits(self, branches: Branches, inputs: Floats) -> None:
        loads = self._problem.feeder.loads
        for branch in branches[load_laws.jumping(loads.branches)]:
            load = select(self._dss.Loads, loads.names[branch["element"]])
            load.Vminpu(float(branch["limits"][1]))
            load.Vmaxpu(float(branch["limits"][2]))
        # That would put the present load into OpenDSS's matrix, and change its path from here on.
        self._wiring.apply(self._folded_inputs)
        self._dss.Solution.BuildYMatrix(2, False)
        self._wiring.apply(inputs)
        self._dss.YMatrix.LoadsNeedUpdating(True)

    def _v_pu(self) -> Floats:
        memory = self._dss.dss_ffi.buffer(self._dss.YMatrix.VVector(), 16 * (1 + self._node_count))
        volts = np.frombuffer(memory).reshape(-1, 2)  # OpenDSS's own vector, ground first
        return np.asarray(volts[self._nodes] / self._problem.feeder.nodes.base_v[:, None])
