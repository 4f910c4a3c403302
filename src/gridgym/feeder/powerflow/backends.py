"""Choosing an engine for a problem, after checking the native one against OpenDSS."""

from dataclasses import dataclass

import numpy as np

from gridgym.core.arrays import Indices
from gridgym.feeder.powerflow import load_laws
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.native import NativeEngine
from gridgym.feeder.powerflow.opendss import OpenDSSEngine
from gridgym.feeder.powerflow.plan import Plan, make_plan
from gridgym.feeder.powerflow.problem import Problem

BACKENDS = ("auto", "native", "opendss")
AGREEMENT_PU = 1e-5


@dataclass(frozen=True, eq=False)
class NativeFit:
    """Whether the native engine covers a problem with its controls held, and how."""

    problem: Problem
    obstacle: str | None = None
    plan: Plan | None = None
    slots: Indices | None = None
    deviation_pu: float = np.nan  # from OpenDSS, in the base case

    def engine(self, rows: int, threads: int = 1) -> Engine:
        """Return the fastest engine that covers it."""
        if self.plan is None or self.slots is None:
            return OpenDSSEngine(self.problem, rows)
        return NativeEngine(self.problem, self.plan, self.slots, rows, threads)


def fit_native(problem: Problem) -> NativeFit:
    """Compile a problem for the native engine, and check its base case against OpenDSS's."""
    feeder = problem.feeder
    if feeder.uncovered:
        return NativeFit(problem, f"it does not model {listing(feeder.uncovered)}")

    # Leaving the loads out of the matrix halves the iterations, unless they alone tie a node down.
    # Loads whose power jumps allow several solutions, and OpenDSS's own path finds OpenDSS's.
    nodes = np.arange(len(feeder.nodes.names))
    can_jump = load_laws.jumping(feeder.loads.branches).any()
    for fold_loads in (True,) if can_jump else (False, True):
        plan, slots = make_plan(problem, fold_loads)
        engine = NativeEngine(problem, plan, slots, rows=1)
        engine.reset(np.zeros(1, np.intp), np.ones((1, feeder.grid.factor_count)))
        deviation_pu = abs(
            engine.solve(problem.base_inputs[None], nodes).v_pu[0] - feeder.nodes.v_pu
        )
        is_quick = engine.solver.iterations[0] < plan.undamped_iterations
        if deviation_pu.max() < AGREEMENT_PU and is_quick:
            return NativeFit(problem, None, plan, slots, float(deviation_pu.max()))
    if np.isnan(deviation_pu).any():
        return NativeFit(problem, "its base case does not converge")
    return NativeFit(
        problem,
        f"its base case is {deviation_pu.max():.1e} pu from OpenDSS's at node "
        f"{feeder.nodes.names[deviation_pu.argmax()]}",
    )


def listing(names: tuple[str, ...], most: int = 5) -> str:
    """Name the first few elements, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
