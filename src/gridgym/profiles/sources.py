"""Whatever a user gives as `solar` or `load`, as whole days of multipliers."""

import dataclasses
import datetime
import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gridgym.core import validation
from gridgym.core.arrays import Floats
from gridgym.profiles import scaling
from gridgym.profiles.builtin import BUILT_IN
from gridgym.profiles.options import ReadOptions
from gridgym.profiles.profile import DailySeries, Profile, require_finite
from gridgym.profiles.reader import read_profile
from gridgym.profiles.resampling import STEP_MINUTES, STEPS_PER_DAY, resample

Source: TypeAlias = str | os.PathLike[str] | Profile | ArrayLike | Mapping[str, Any]

_READ_OPTIONS = [field.name for field in dataclasses.fields(ReadOptions)]


@dataclass(frozen=True)
class _Request:
    """The keys of a dict given as `solar` or `load`, besides those of `read_profile`."""

    path: str | os.PathLike[str] | None = None
    values: Any = None
    base: float | str | None = None
    scale: float = 1.0
    shift_hours: float = 0.0

    def __post_init__(self) -> None:
        if (self.path is None) == (self.values is None):
            raise TypeError('A profile given as a dict needs either "path" or "values".')
        if isinstance(self.base, str):
            validation.choice("base", self.base, ["peak"])
        elif self.base is not None:
            validation.number("base", self.base, above=0)
        validation.number("scale", self.scale)
        validation.number("shift_hours", self.shift_hours, at_least=-24, at_most=24)


def daily_multipliers(kind: str, source: Source) -> DailySeries:
    """Return `source` as (days, 96) for the `kind` "solar", or (days, 96, shapes) for "load"."""
    given = dict(source) if isinstance(source, Mapping) else {_key_for(kind, source): source}
    options = {name: given.pop(name) for name in _READ_OPTIONS if name in given}
    request = validation.from_arguments(_Request, given, also=_READ_OPTIONS)
    data = _fetch(kind, request, options)

    if isinstance(data, Profile):
        days = _whole_days(kind, data, request.shift_hours)
    else:
        days = _array_days(kind, data, request.shift_hours)

    if request.base == "peak":
        base = float(np.abs(days.values).max()) or 1.0
    elif request.base is not None:
        base = float(request.base)
    elif isinstance(data, Profile):
        base = scaling.default_base(kind, data.name, days.values)
    else:
        base = 1.0
    multipliers = days.values / base * request.scale

    if kind == "load":
        scaling.warn_if_load_is_a_power(multipliers)
        return DailySeries(np.atleast_3d(multipliers), days.dates)
    multipliers = scaling.checked_solar(multipliers)
    if isinstance(data, Profile):
        scaling.warn_if_sun_is_off_noon(multipliers)
    return DailySeries(multipliers, days.dates)


def _key_for(kind: str, source: Source) -> str:
    """Return the dict key that a bare `source` is short for."""
    if source is None:
        raise TypeError(f"{kind} must be a built-in name, a path or multipliers, not None.")
    if isinstance(source, str) and source not in BUILT_IN[kind]:
        looks_like_a_name = source.isidentifier() or not source
        if looks_like_a_name and not Path(source).is_file():
            complaint = validation.unknown(f"{kind} profile", source, BUILT_IN[kind])
            raise ValueError(f"{complaint} No file has that name either.")
        return "path"
    return "path" if isinstance(source, os.PathLike) else "values"


def _fetch(kind: str, request: _Request, options: dict[str, Any]) -> Profile | Floats:
    """Return a profile, which may need rescaling, or multipliers at 15 minutes."""
    if request.path is not None:
        return read_profile(request.path, **options)
    values = request.values
    has_own_step = isinstance(values, str | Profile)
    if unused := [name for name in options if has_own_step or name != "step_minutes"]:
        raise TypeError(f'{kind}: "{unused[0]}" says how to read a file, but no "path" is given.')
    if isinstance(values, Profile):
        return values
    if isinstance(values, str):
        return BUILT_IN[kind][validation.choice(f"{kind} profile", values, BUILT_IN[kind])]()
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{kind} must be a built-in name, a path or multipliers: {error}") from None
    require_finite(array, kind)
    if "step_minutes" not in options:
        return array
    if array.ndim != 1:
        raise ValueError(f'{kind}: with "step_minutes", give a flat list, not shape {array.shape}.')
    return resample(array, options["step_minutes"])


def _array_days(kind: str, array: Floats, shift_hours: float) -> DailySeries:
    days = array
    if array.ndim == 1 and len(array) % STEPS_PER_DAY == 0:
        days = array.reshape(-1, STEPS_PER_DAY)
    most_axes = 3 if kind == "load" else 2
    if days.size == 0 or days.shape[1:2] != (STEPS_PER_DAY,) or days.ndim > most_axes:
        shapes = " or (days, 96, shapes)" if kind == "load" else ""
        raise ValueError(
            f"{kind} has shape {array.shape}, but needs 96 multipliers to the day: flat or"
            f' (days, 96){shapes}. For another step, pass {{"values": ..., "step_minutes": 60}}.'
        )
    steps = days.reshape(-1, *days.shape[2:])
    shifted = np.roll(steps, round(shift_hours * 60 / STEP_MINUTES), axis=0)
    return DailySeries(shifted.reshape(days.shape))


def _whole_days(kind: str, profile: Profile, shift_hours: float) -> DailySeries:
    """Resample `profile` and cut it at midnights."""
    steps = resample(profile.values, profile.step_minutes)
    start = round((profile.start_minutes + shift_hours * 60) / STEP_MINUTES)
    if len(steps) / STEPS_PER_DAY in (1, 365, 366):
        # A day or a year is a cycle: what sticks out at one end completes the other.
        skipped_days = round(start / STEPS_PER_DAY)
        steps = np.roll(steps, start - skipped_days * STEPS_PER_DAY)
    else:
        skipped_days = math.ceil(start / STEPS_PER_DAY)
        steps = steps[skipped_days * STEPS_PER_DAY - start :]
    count = len(steps) // STEPS_PER_DAY
    if count == 0:
        hours = len(profile.values) * profile.step_minutes / 60
        raise ValueError(f"{kind} covers {hours:g} hours and no whole day, midnight to midnight.")
    values = steps[: count * STEPS_PER_DAY].reshape(count, STEPS_PER_DAY)
    if profile.first_day is None:
        return DailySeries(values)
    dates = (profile.first_day + datetime.timedelta(day) for day in itertools.count(skipped_days))
    kept = (d for d in dates if not (profile.skips_leap_days and (d.month, d.day) == (2, 29)))
    return DailySeries(values, list(itertools.islice(kept, count)))
