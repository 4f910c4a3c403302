"""The current in each line and transformer, worked out from either engine's voltages."""

import numpy as np
from numpy.typing import NDArray

from gridgym.core import lanes
from gridgym.core.arrays import Floats
from gridgym.core.compiled import kernel
from gridgym.core.lane_math import magnitude, maximum
from gridgym.core.lanes import load, splat, store
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.plan import moving_terms, set_multipliers


class Ammeters:
    """Reads the largest phase current at the first terminal of each of the grid's `branches`."""

    def __init__(self, engine: Engine) -> None:
        feeder = engine.problem.feeder
        elements = [feeder.grid.elements[name] for name in feeder.grid.branches]
        conductors = [e.first_conductor + phase for e in elements for phase in range(e.phases)]
        amps_per_pu = [
            1e3 / feeder.nodes.base_v[node] / (e.softening if engine.name == "opendss" else 1.0)
            for e in elements
            for node in e.nodes[0, : e.phases]
        ]
        stamps = feeder.grid.stamps[np.isin(feeder.grid.stamps["conductor"], conductors)]
        stamps = stamps[np.argsort(stamps["conductor"], kind="stable")]
        stamps["y"] *= np.take(amps_per_pu, np.searchsorted(conductors, stamps["conductor"]))
        self._terms = moving_terms(stamps, engine.slots[stamps["column"]])
        self._term_starts = np.append(np.searchsorted(stamps["conductor"], conductors), len(stamps))
        self._phase_starts = np.cumsum([0, *(element.phases for element in elements)])
        self._movers = feeder.grid.movers

    def read(self, engine: Engine) -> Floats:
        """Return the amperes of each row's last solution, (rows, branches)."""
        flow, count = engine.flow, len(self._phase_starts) - 1
        amps, multipliers = lanes.zeros(len(flow.v_pu), count), lanes.zeros(len(self._movers)) + 1
        tables = self._terms, self._term_starts, self._phase_starts, self._movers
        _read(*tables, flow.v_pu, flow.factors, flow.positions, multipliers, amps)
        return amps.transpose(0, 2, 1).reshape(len(flow.pending), count)[: engine.rows]


@kernel
def _read(
    terms: NDArray[np.void],
    term_starts: NDArray[np.intp],
    phase_starts: NDArray[np.intp],
    movers: NDArray[np.void],
    v_pu: Floats,
    factors: Floats,
    positions: Floats,
    multipliers: Floats,
    amps: Floats,
) -> None:
    for block in range(len(v_pu)):
        set_multipliers(movers, positions[block], multipliers)
        for branch in range(amps.shape[1]):
            largest = splat(0.0)
            for phase in range(phase_starts[branch], phase_starts[branch + 1]):
                total = splat(0j)
                for term in terms[term_starts[phase] : term_starts[phase + 1]]:
                    scale = load(multipliers, term.movers[0]) * load(multipliers, term.movers[1])
                    if term.power:
                        factor = load(factors[block], term.factor)
                        scale = scale * factor if term.power > 0 else scale / factor
                    total += load(v_pu[block], term.place) * term.y * scale
                largest = maximum(magnitude(total), largest)
            store(amps[block], branch, largest)
