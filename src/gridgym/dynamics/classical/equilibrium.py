"""The angles at which the machines rest.

Internal voltages keep their magnitudes. An infinite bus takes up any imbalance. Without one, the
machines share the load and the losses in proportion to their dispatch.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gridgym.core.arrays import Complexes, Floats, Mask
from gridgym.core.compiled import inline, kernel
from gridgym.dynamics.classical.cases import Case
from gridgym.dynamics.classical.network import NONE, Network, assemble, reduce

_TOLERANCE_PU = 1e-11
_MOST_ITERATIONS = 50


class EquilibriumSolver(NamedTuple):
    """A case with the memory to solve it in."""

    network: Network
    dispatch_pu: Floats  # (machines,)
    centre_weights: Floats  # (machines,)
    infinite_bus: bool
    matrix: Complexes  # (nodes, nodes)
    phasors: Complexes  # (machines + 1,)
    coupling: Complexes  # (machines, machines + 1)
    system: Floats  # (machines + 1, machines + 2) the Jacobian, and the mismatch beside it
    solution: Floats  # (machines + 1,) the angles, and the factor on the dispatch

    @classmethod
    def allocate(cls, case: Case, *workers: int) -> Self:
        """Return one solver, or with `workers` a stack from which each takes `own_solver`."""
        n, nodes = case.machines, case.network.nodes
        return cls(
            case.network,
            case.dispatch_pu,
            case.centre_weights,
            case.infinite_bus,
            matrix=np.zeros((*workers, nodes, nodes), complex),
            phasors=np.ones((*workers, n + 1), complex),
            coupling=np.zeros((*workers, n, n + 1), complex),
            system=np.zeros((*workers, n + 1, n + 2)),
            solution=np.zeros((*workers, n + 1)),
        )


@inline
def own_solver(stack: EquilibriumSolver, worker: int) -> EquilibriumSolver:
    """One thread's solver."""
    return EquilibriumSolver(
        stack.network,
        stack.dispatch_pu,
        stack.centre_weights,
        stack.infinite_bus,
        stack.matrix[worker],
        stack.phasors[worker],
        stack.coupling[worker],
        stack.system[worker],
        stack.solution[worker],
    )


class Equilibria(NamedTuple):
    """Where a case rests, for each of several rows. The rest means nothing unless `exists`."""

    exists: Mask  # (rows,)
    angle_rad: Floats  # (rows, machines) from the centre of inertia
    p_m_pu: Floats  # (rows, machines)
    stiffness: Floats  # (rows, machines, machines) dP_e/dδ
    coupling: Complexes  # (rows, machines, machines + 1)


def equilibria(
    case: Case, reactance: ArrayLike = 1.0, loading: ArrayLike = 1.0, open_branch: ArrayLike = NONE
) -> Equilibria:
    """Solve a case for each row of the factors and open branches, which broadcast."""
    rows = np.column_stack(np.broadcast_arrays(reactance, loading, open_branch)).astype(float)
    distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
    solver, n, solved = EquilibriumSolver.allocate(case), case.machines, []
    for x, load, branch in distinct.tolist():
        exists = settle(solver, x, load, int(branch))
        angle, p_m = solver.solution[:n].copy(), solver.solution[n] * case.dispatch_pu
        solved.append((exists, angle, p_m, solver.system[:n, :n].copy(), solver.coupling.copy()))
    return Equilibria(*(np.array(field)[inverse.ravel()] for field in zip(*solved, strict=True)))


@kernel
def settle(solver: EquilibriumSolver, reactance: float, loading: float, open_branch: int) -> bool:
    """Find the healthy network's `coupling`, `solution` and Jacobian. Return whether it has one.

    Newton's method starts from equal angles, and must get closer at each iteration. It then
    climbs the stable side of the power-angle curves.
    """
    assemble(solver.network, reactance, loading, open_branch, solver.matrix)
    reduce(solver.network, NONE, solver.matrix, solver.coupling)
    n, solution, system = len(solver.dispatch_pu), solver.solution, solver.system
    for i in range(n):
        solution[i] = 0.0
    solution[n] = loading
    last_error = math.inf
    for _ in range(_MOST_ITERATIONS):
        error = _linearise(solver)
        if error < _TOLERANCE_PU:
            return True
        if not error < last_error:
            break
        last_error = error
        _eliminate(system)
        for i in range(n + 1):
            solution[i] -= system[i, n + 1]
    return False


@inline
def _linearise(solver: EquilibriumSolver) -> float:
    """Write Newton's system at the present solution, and return the size of the mismatch."""
    n, system, phasors = len(solver.dispatch_pu), solver.system, solver.phasors
    for i in range(n):
        phasors[i] = complex(math.cos(solver.solution[i]), math.sin(solver.solution[i]))
    squares = 0.0
    for i in range(n):
        total = 0j
        for j in range(n + 1):
            flow = phasors[i] * (solver.coupling[i, j] * phasors[j]).conjugate()
            system[i, j] = flow.imag
            total += flow
        system[i, i] -= total.imag
        system[i, n] = -solver.dispatch_pu[i]
        system[i, n + 1] = total.real - solver.solution[n] * solver.dispatch_pu[i]
        squares += system[i, n + 1] * system[i, n + 1]
        system[n, i] = solver.centre_weights[i]
    # The last equation holds the dispatch if there is an infinite bus, and else the centre.
    system[n, n], system[n, n + 1] = solver.infinite_bus, 0.0
    return math.sqrt(squares)


@inline
def _eliminate(system: Floats) -> None:
    """Solve a linear system in place, leaving the answer in its last column."""
    n = len(system)
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(system[i, k]) > abs(system[pivot, k]):
                pivot = i
        scale = 1.0 / system[pivot, k]
        for j in range(k, n + 1):
            system[pivot, j], system[k, j] = system[k, j], system[pivot, j] * scale
        for i in range(k + 1, n):
            factor = system[i, k]
            for j in range(k, n + 1):
                system[i, j] -= factor * system[k, j]
    for k in range(n - 1, 0, -1):
        for i in range(k):
            system[i, n] -= system[i, k] * system[k, n]
