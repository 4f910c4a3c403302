"""Reading a feeder's own shapes."""

import dataclasses
import functools
import warnings

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.feeder.access import Properties, elements, select
from gridgym.feeder.circuit import Built
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError, FeederWarning
from gridgym.feeder.series import CONSTANT, Series

CLOCKED_CLASSES = ("Vsource", "Isource", "Generator", "Storage", "StorageController", "IndMach012")
"""Those whose shapes no argument of the env replaces."""


@dataclasses.dataclass(frozen=True, eq=False)
class Shape:
    """A LoadShape: multipliers, or with `is_actual` kW and kvar."""

    p: Series
    q: Series | None
    is_actual: bool


class Shapes:
    """Reads each shape once, and says which one an element follows.

    The day is that of OpenDSS's yearly run if any element has a yearly shape, unless the file
    itself asks for a daily run. An element with a shape of only the other kind follows that.
    """

    def __init__(self, built: Built) -> None:
        self._dss, self._takes_duty = built.dss, built.circuit.takes_duty
        self._read = Properties(built.dss)
        self.load_shape = functools.cache(self._load_shape)
        self.is_yearly = built.circuit.script.mode != "daily" and any(
            self._yearly() not in ("", self._read.word("daily"))
            for _ in elements(built.dss, *CLOCKED_CLASSES, "PVSystem", "Load")
        )
        self._unused: list[str] = []

    def followed(self, prefix: str = "") -> str:
        """Name the shape of the active element, or with the prefix "t" its temperature's."""
        element = self._dss.CktElement.Name()
        if element.startswith(("Load.", "Generator.")) and self._read.word("status") == "fixed":
            return ""
        daily, yearly = self._read.word(prefix + "daily"), self._yearly(prefix)
        name = (yearly or daily) if self.is_yearly else (daily or yearly)
        if not name and (duty := self._read.word(prefix + "duty")):
            if self._takes_duty and element.startswith("Load."):
                return duty
            self._unused.append(element)
        return name

    def _yearly(self, prefix: str = "") -> str:
        """OpenDSS also fills this in with an element's first daily shape, which may be outdated."""
        name, daily = self._read.word(prefix + "yearly"), self._read.word(prefix + "daily")
        if name and daily and name != daily:
            return name if f'"{prefix}yearly":' in self._dss.Element.ToJSON().lower() else ""
        return name

    def warn_of_unused(self) -> None:
        """Name the elements whose only shape is for another kind of run."""
        if self._unused:
            warnings.warn(
                f"{self._unused[0]} has only a duty shape, which is no part of a day in OpenDSS "
                f"({len(set(self._unused))} such elements in all). Give it as daily= to use it.",
                FeederWarning,
                stacklevel=2,
            )

    def _load_shape(self, name: str) -> Shape:
        if not name:
            return Shape(CONSTANT, None, is_actual=False)
        shape = select(self._dss.LoadShape, name)
        p = self._series(f"LoadShape.{name}", shape.PMult() if shape.Npts() else np.zeros(0))
        if p.hours is not None:
            p = dataclasses.replace(p, is_stepped=self._read.word("interpolation") == "edge")
        values = np.array(shape.QMult())
        has_q = len(values) > 1 or self._read.word("qmult")
        q = dataclasses.replace(p, values=_checked(f"LoadShape.{name}", values)) if has_q else None
        return Shape(p, q, shape.UseActual())

    def other_shape(self, kind: str, name: str, array: str) -> Series:
        """Read the `array` of a TShape or PriceShape."""
        _activate(self._dss, kind, name)
        return self._series(f"{kind}.{name}", self._read.numbers(array))

    def _series(self, name: str, values: Floats) -> Series:
        values = _checked(name, np.array(values))
        if step_minutes := self._read.number("minterval"):
            return Series(values, step_minutes)
        hours = self._read.numbers("hour")
        if len(hours) != len(values) or hours[-1] <= 0 or (np.diff(hours) < 0).any():
            raise FeederError(f"{name} has no interval, so it needs a rising hour for each point.")
        return Series(values, hours=hours)


def _activate(dss: Context, kind: str, name: str) -> None:
    dss.Circuit.SetActiveClass(kind)
    dss.ActiveClass.Name(name)


def _checked(name: str, values: Floats) -> Floats:
    if not len(values):
        raise FeederError(f"{name} has no points. Give npts= before its values.")
    if not np.isfinite(values).all():
        raise FeederError(f"{name} holds a value that is not a number.")
    return values
