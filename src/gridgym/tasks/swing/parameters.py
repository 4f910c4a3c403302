"""What differs from one fault episode to the next, and which combinations can exist."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridgym.core.parameters import Choice, ParameterSpace, Quantity, Sampler, Values
from gridgym.core.ranges import Uniform
from gridgym.dynamics.classical.cases import Case
from gridgym.dynamics.classical.equilibrium import Equilibria, equilibria
from gridgym.tasks.swing.config import MOST_DAMPING_PU, FaultConfig

# The columns of a row of values. The last two hold a bus's index and one more than a branch's.
COLUMNS = INERTIA, DAMPING, REACTANCE, LOADING, FAULT_CYCLES, FAULT_BUS, TRIP_LINE = range(7)

# Without control, about a third of each network's faults end in loss of synchronism.
FAULT_CYCLES_RANGES = {
    "smib": Uniform(3.0, 12.0),
    "wscc9": Uniform(6.0, 26.0),
    "ieee39": Uniform(4.0, 16.0),
}
_NOMINAL_FAULT_CYCLES = 6.0  # the fault of Mahapatra et al.
_CHECKS_PER_RANGE = 5


def parameter_space(config: FaultConfig, case: Case) -> ParameterSpace:
    """Return a case's parameters. A single machine has only one bus to fault."""
    cycles = FAULT_CYCLES_RANGES[config.case]
    quantities = (
        Quantity("inertia", at_least=0.05, at_most=100),
        Quantity("damping", config.damping_pu, at_least=0, at_most=MOST_DAMPING_PU),
        Quantity("reactance", at_least=0.05, at_most=100),
        Quantity("loading", above=0, at_most=100),
        Quantity("fault_cycles", _NOMINAL_FAULT_CYCLES, at_least=0, always=cycles),
    )
    if not case.lines:
        return ParameterSpace(*quantities)
    buses = range(1, len(case.network.load_pu) + 1)
    return ParameterSpace(
        *quantities,
        Choice("fault_bus", buses, [bus - 1 for bus in buses if bus not in case.machine_buses]),
        Choice("trip_line", [None, *case.lines], [0], canonical=_lower_bus_first),
    )


def _lower_bus_first(line: Any) -> Any:
    is_pair = isinstance(line, list | tuple) and all(isinstance(b, numbers.Real) for b in line)
    return tuple(sorted(line)) if is_pair else line


def completed(case: Case, values: Values) -> Values:
    """Return `values` with all of `COLUMNS`, filling in those that the case leaves no choice of."""
    full = np.zeros((len(values), len(COLUMNS)))
    full[:, TRIP_LINE] = case.default_trip + 1
    full[:, : values.shape[1]] = values
    return full


def from_names(space: ParameterSpace, parameters: Mapping[str, Any]) -> Values:
    """Return the values of an env's `episode_parameters`, single or vector."""
    values = np.zeros((np.size(parameters["fault_cycles"]), space.width))
    space.pin(parameters, values)
    return values


def rest_points(case: Case, values: Values) -> tuple[Equilibria, Equilibria]:
    """Return each row's equilibrium before and after its fault, or raise ValueError."""
    values = completed(case, values)
    reactance, loading = values[:, REACTANCE], values[:, LOADING]
    branches = values[:, TRIP_LINE].astype(int) - 1
    names = {b: f"line {list(line)}" for b, line in enumerate(case.lines) if b in branches}
    for branch, name in names.items():
        if machines := case.network.machines_cut_off(branch):
            cut_off = ", ".join(f"G{i + 1} (bus {case.machine_buses[i]})" for i in machines)
            raise ValueError(f"Opening {name} would island {cut_off}.")

    before = equilibria(case, reactance, loading)
    after = equilibria(case, reactance, loading, branches)
    if not (exists := before.exists & after.exists).all():
        row = exists.argmin()
        opened = names.get(branches[row], "the faulted circuit")
        when = f" once {opened} is open" if before.exists[row] else ""
        raise ValueError(
            f"There is no equilibrium at reactance {reactance[row]:g} and loading "
            f"{loading[row]:g}{when}: the network cannot carry the machines' power."
        )
    return before, after


def spanning_values(sampler: Sampler) -> Values:
    """Return a grid over the two ranges that move the equilibrium, the heaviest corner first."""
    reactance, loading = np.meshgrid(
        *(
            np.linspace(sampler.high[column], sampler.low[column], _CHECKS_PER_RANGE)
            for column in (REACTANCE, LOADING)
        )
    )
    values = np.zeros((reactance.size, LOADING + 1))
    values[:, REACTANCE], values[:, LOADING] = reactance.ravel(), loading.ravel()
    return values
