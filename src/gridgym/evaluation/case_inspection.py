"""What `gridgym check` reports of a PSS/E case."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from gridgym.core import validation
from gridgym.dynamics.case import Case
from gridgym.dynamics.linear import linearise, modes_of
from gridgym.dynamics.plant import Plant
from gridgym.dynamics.system import System
from gridgym.tasks.stability.config import StabilityConfig
from gridgym.tasks.stability.loadings import DEFAULT_LOADINGS, Loadings

_MODES_LISTED = 5


def inspect_case(raw: str, dyr: str, **arguments: Any) -> Iterator[tuple[str, str]]:
    """Yield findings, each with a title, as they are made. `arguments` may hold `ignore_models`."""
    started = time.perf_counter()
    config = validation.from_arguments(StabilityConfig, {"raw": raw, "dyr": dyr, **arguments})
    case = config.read_case()
    yield "Case", f"{raw} with {dyr}, loaded in {time.perf_counter() - started:.1f} s"
    yield from _contents(case)

    plant = Plant(System(case), (), ())
    loadings = Loadings(plant).widest(DEFAULT_LOADINGS)
    yield "Start", f"within every limit, at loadings from {loadings.low:g} to {loadings.high:g}"
    yield "Dynamics", f"{len(plant.states):,} states, in substeps of {1e3 * plant.substep_s:.3g} ms"
    modes = modes_of(linearise(case))
    yield (
        "Modes",
        f"{len(modes):,} in which the rotors swing" + ("" if modes.empty else ", weakest first:"),
    )
    for frequency_hz, ratio, machines in modes.head(_MODES_LISTED).itertuples(index=False):
        warning = "; it grows" if ratio < -1e-6 else ""
        yield (
            "",
            f"{frequency_hz:.3f} Hz, damping {100 * ratio:.1f} %, machines {machines}{warning}",
        )


def _contents(case: Case) -> Iterator[tuple[str, str]]:
    grid, flow = case.grid, case.flow
    buses = [index for index, bus in enumerate(grid.buses) if bus.number > 0]
    load_mw = grid.base_mva * flow.load_pu.real.sum()
    yield (
        "Size",
        f"{len(buses):,} buses, {len(grid.branches):,} branches, {len(grid.generators):,} "
        f"machines, {load_mw:,.0f} MW of load, at {grid.frequency_hz:g} Hz",
    )
    counts = Counter(device.model for devices in case.devices for device in devices.values())
    yield "Models", ", ".join(f"{name} × {count}" for name, count in counts.items())

    v_pu = flow.v_pu[buses]
    lowest, highest = (grid.buses[buses[k]].number for k in (v_pu.argmin(), v_pu.argmax()))
    moved_pu = abs(v_pu - np.array([grid.buses[index].v_pu for index in buses])).max()
    yield (
        "Power flow",
        f"{v_pu.min():.4f} pu at bus {lowest} to {v_pu.max():.4f} pu at bus {highest}; within "
        f"{moved_pu:.0e} pu of the voltages in the file",
    )
