"""One run of a case through a list of events."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gridgym.core import validation
from gridgym.dynamics.case import PathLike, read_case
from gridgym.dynamics.events import read_events
from gridgym.dynamics.plant import Plant
from gridgym.dynamics.system import System

_LONGEST_S = 1e5


def simulate(
    raw: PathLike,
    dyr: PathLike,
    events: Sequence[Mapping[str, Any]] = (),
    duration_s: float = 10.0,
    dt_s: float = 1 / 30,
    *,
    ignore_models: Sequence[str] = (),
) -> pd.DataFrame:
    """Simulate a PSS/E case from rest.

    Args:
        raw: The power flow, in version 30 to 34.
        dyr: The machines and their controls.
        events: Each a dict with a `kind` and `at_s`. A "fault" has `bus` and `duration_s`; a
            "line_trip" has `buses` and may have `circuit`; a "generator_trip" has `bus` and may
            have `id`; a "load_step" has `bus` and `conductance_pu`, on the system's base.
        duration_s: When to stop.
        dt_s: The time between rows. The integrator takes its own substeps.
        ignore_models: Names of models, or of equipment, to leave out on purpose.

    Returns:
        A row for each time, with `angle_rad[BUS_ID]` and `speed_pu[BUS_ID]` for each machine and
        `v_pu[BUS]` for each bus. A row at the very time of a switching is from just before it.
    """
    duration_s = validation.number("duration_s", duration_s, above=0, at_most=_LONGEST_S)
    dt_s = validation.number("dt_s", dt_s, at_least=1e-6, at_most=duration_s)
    system = System(read_case(raw, dyr, ignore_models))
    buses = [bus.number for bus in system.case.grid.buses if bus.number > 0]
    columns = {
        **{f"angle_rad[{unit.name}]": unit.angle_rad for unit in system.units},
        **{f"speed_pu[{unit.name}]": 1 + unit.slip for unit in system.units},
        **{f"v_pu[{bus}]": abs(system.ports.voltage(bus)) for bus in buses},
    }
    samples = math.floor(duration_s / dt_s + 1e-6) + 1
    validation.fits_in_memory(f"{samples:,} rows", 16.0 * samples * len(columns))

    plant = Plant(system, (), list(columns.values()))
    switchings = read_events(plant, events)
    rows = plant.at_rest(system.case.flow, len(switchings))
    rows.switchings[:] = switchings
    move, registers = plant.mover(rows), rows.registers[0, :, 0]
    times_s, values = dt_s * np.arange(samples), np.empty((samples, len(columns)))
    for sample, time_s in enumerate(times_s):
        rows.until_s[:] = time_s
        move(False)
        values[sample] = registers[plant.outputs]
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(
            f"The simulation diverged at {times_s[is_finite.argmin()]:g} s. A control loop of the "
            "case may be unstable, with no limit to hold it."
        )
    return pd.DataFrame(values, pd.Index(times_s, name="time_s"), list(columns))
