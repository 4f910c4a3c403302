"""What a column's numbers say about themselves: codes, totals, registers and their count."""

import numpy as np
import pandas as pd

from gridgym.core.arrays import Floats
from gridgym.profiles.resampling import DAY_S, MINUTES_PER_DAY, USUAL_STEPS_PER_DAY

_MISSING_CODES = (-999, -999.9, -7999, -9900, -9999, -9999.9, -99999)


def without_codes(values: Floats) -> Floats:
    """Mark loggers' codes for "no reading" as missing, unless real values go that low too."""
    is_code = np.isin(values, _MISSING_CODES)
    goes_low = ((values < max(_MISSING_CODES) / 2) & ~is_code).any(axis=0)
    return np.where((is_code & ~goes_low) | np.isinf(values), np.nan, values)


def ends_with_total(values: Floats) -> bool:
    """Spot a sum under the columns, which may carry no label."""
    above, last = values[:-1], values[-1]
    stands_out = len(above) > 0 and np.abs(last).max() > 3 * np.abs(above).max()
    return bool(stands_out and np.allclose(last, above.sum(axis=0), rtol=1e-3))


def step_from_count(lines: pd.Index) -> float:
    """Return the step in minutes, if the count of values can hardly be read another way."""
    for days, usual in ((1, (24, 96)), (365, USUAL_STEPS_PER_DAY), (366, USUAL_STEPS_PER_DAY)):
        if len(lines) / days in usual:
            return days * MINUTES_PER_DAY / len(lines)
    raise ValueError(
        f"Nothing tells the time of the {len(lines):,} values on lines {lines[0]} to {lines[-1]}."
        " If none is missing, pass step_minutes=."
    )


def as_rates(values: Floats, step_s: float, cumulative: bool | None) -> Floats:
    """Return what each step adds to a meter's register. Refuse a register that is not declared."""
    rises = np.diff(values, axis=0)
    if cumulative:
        is_reset = (rises < 0) & (np.roll(rises, 1, axis=0) == 0)  # at rest, so nothing is lost
        if ((rises < 0) & ~is_reset).any():
            reading = values[:-1][(rises < 0) & ~is_reset][0]
            raise ValueError(f"The register falls from {reading:.10g}, while it is running.")
        return np.where(is_reset, values[1:], rises)
    # A power falls every day, and a register only when it is reset.
    falls, weeks = (rises < 0).sum(axis=0), len(values) * step_s / DAY_S / 7
    if cumulative is None and ((falls <= weeks) & ((rises > 0).sum(axis=0) > 3 + 10 * falls)).any():
        raise ValueError(
            "The values only rise, as a meter's running register does. Pass cumulative=True to"
            " take their differences, or cumulative=False if they are a power."
        )
    return values
