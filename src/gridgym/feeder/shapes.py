"""Reading a feeder's own load shapes, for ``load="feeder"``."""

from dataclasses import dataclass

import numpy as np

from gridgym.core import validation
from gridgym.core.arrays import Floats, Indices
from gridgym.feeder.circuit import each
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError
from gridgym.profiles.resampling import MINUTES_PER_DAY, STEPS_PER_DAY, resample


@dataclass(frozen=True, eq=False)
class LoadShapes:
    """Multipliers, (days, 96, shapes), and the shape that each load's kW and kvar follow."""

    multipliers: Floats
    followed: Indices  # (loads, 2)


def read_load_shapes(dss: Context) -> LoadShapes:
    """Read each load's yearly shape, or else its daily or duty one. One with none is constant."""
    load = dss.Loads
    keys: dict[tuple[str, str, float], int] = {}  # shape, which series, its value at 1
    followed = []
    for _ in each(load):
        is_fixed = load.Status() == 1
        name = "" if is_fixed else (load.Yearly() or load.Daily() or load.Duty())
        kw_key = kvar_key = (name, "PMult", 1.0)
        if name:
            dss.LoadShape.Name(name)
            in_kw = dss.LoadShape.UseActual()
            kw_key = kvar_key = (name, "PMult", load.kW() if in_kw else 1.0)
            if np.any(dss.LoadShape.QMult()):
                kvar_key = (name, "QMult", load.kvar() if in_kw else 1.0)
        followed.append([keys.setdefault(key, len(keys)) for key in (kw_key, kvar_key)])
    if not any(name for name, _, _ in keys):
        raise FeederError(
            "load='feeder' needs load shapes, but no load has a yearly, daily or duty shape. "
            "Leave load= out, or give it a profile."
        )

    series = [_series(dss, name, kind) / (full or 1.0) for name, kind, full in keys]
    steps = max(len(values) for values in series)
    validation.fits_in_memory(f"{len(series)} load shapes", 16.0 * steps * len(series))
    # Shorter shapes repeat, as they do in OpenDSS.
    table = np.stack([np.resize(values, steps) for values in series], axis=1)
    return LoadShapes(table.reshape(-1, STEPS_PER_DAY, len(series)), np.array(followed))


def _series(dss: Context, name: str, kind: str) -> Floats:
    """Return whole days of one series of a shape, at 15 minutes."""
    if not name:
        return np.ones(STEPS_PER_DAY)
    shape = dss.LoadShape
    shape.Name(name)
    values, step_minutes = np.asarray(getattr(shape, kind)()), shape.MinInterval()
    if not np.isfinite(values).all():
        raise FeederError(f"LoadShape.{name} holds a value that is not a number.")
    if not step_minutes:  # each point has its own hour
        hours, step_minutes = shape.TimeArray(), 1.0
        values = np.interp(np.arange(0.5, 60 * hours[-1]) / 60, hours, values)
    days = max(1, int(round(len(values) * step_minutes, 3) // MINUTES_PER_DAY))
    repeated = np.resize(values, int(np.ceil(days * MINUTES_PER_DAY / step_minutes)))
    return resample(repeated, step_minutes)[: days * STEPS_PER_DAY]
