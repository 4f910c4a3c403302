"""Turning W/m², W or kW into multipliers, and refusing what cannot be one."""

import warnings

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.profiles import units

_FULL_SUN_W_M2 = 1000.0
_LARGEST_MULTIPLIER = 2.0  # a series with no unit that goes higher is taken for a power
_SUSPECT_LOAD = 10.0
_NIGHT_DRAW_SHARE = 0.1  # of the peak: what an idle inverter or a sensor's offset may show
_MIDNIGHT_SUN_SHARE = 0.25  # of the mean day's peak: more than a summer in Tromsø has


def default_base(kind: str, heading: str, values: Floats) -> float:
    """Return the value that stands for a multiplier of 1, going by the heading and the peak."""
    peak = float(np.abs(values).max())
    is_small = peak <= _LARGEST_MULTIPLIER
    if units.PER_UNIT.search(heading):
        return 1.0
    if units.IRRADIANCE.search(heading):
        if kind == "load":
            raise ValueError(f"load was given an irradiance, {heading!r}. Is this the solar file?")
        return 1.0 if is_small and "kw" in heading.lower() else _FULL_SUN_W_M2
    if units.PERCENT.search(heading):
        return 100.0
    if units.POWER.search(heading) or not is_small:
        return peak or 1.0
    return 1.0


def require_plausible_solar(shares: Floats) -> None:
    """Refuse `shares` of the inverters' kW that are far above 1 or below 0."""
    lowest, highest = shares.min(), shares.max()
    if highest > _LARGEST_MULTIPLIER:
        raise ValueError(
            f"solar reaches {highest:g} times the inverters' kW. Give the value that stands for"
            ' full output as "base", such as 1000 for W/m²: solar={..., "base": 1000}.'
        )
    if lowest < -_NIGHT_DRAW_SHARE * (highest or 1.0):
        raise ValueError(
            f"solar falls to {lowest:g} of the inverters' kW. If generation is counted as"
            ' negative, pass solar={..., "scale": -1}.'
        )


def require_sunlike(shares: Floats) -> None:
    """Refuse a sun, (days, steps, shapes), that does not set, or that shines far from noon."""
    hours = (np.arange(shares.shape[1]) + 0.5) * 24 / shares.shape[1]
    for days in np.moveaxis(shares, -1, 0):
        day, rises = days.mean(axis=0), np.diff(days.ravel(), append=0)
        if (rises < 0).sum() <= len(days) < (rises > 0).sum() / 3:
            raise ValueError(
                'solar only rises through the day, as a register does. Pass "cumulative": True.'
            )
        pull = (day * np.exp(2j * np.pi * (hours - 12) / 24)).sum()  # a mean around the dial
        late_hours = round(np.angle(pull) * 24 / (2 * np.pi))
        if abs(late_hours) > 3 and abs(pull) > day.sum() / 2:
            raise ValueError(
                f"solar is centred on {(12 + late_hours) % 24}:00, so the sun shines at night. If"
                f' its clock is UTC, pass the site\'s offset, such as "shift_hours": {-late_hours}.'
            )
        if max(day[0], day[-1]) > _MIDNIGHT_SUN_SHARE * day.max():
            raise ValueError(
                'solar shows sun at midnight. Check its "column" and "shift_hours". If that is'
                " meant, pass the multipliers as an array."
            )


def warn_if_load_is_a_power(multipliers: Floats) -> None:
    """Point out kW given as multipliers. It is no error: a study may mean to overload a feeder."""
    if (peak := np.abs(multipliers).max()) > _SUSPECT_LOAD:
        warnings.warn(
            f"load reaches {peak:g} times the feeder's own load. If these are kW or W, pass"
            ' load={..., "base": "peak"}.',
            stacklevel=2,
        )
