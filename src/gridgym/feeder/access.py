"""Walking through the objects of a circuit in OpenDSS, and reading and setting their properties."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes, Floats
from gridgym.feeder.contexts import Context
from gridgym.feeder.language.syntax import quote


class Properties:
    """The properties of whichever object is active. Words come in lower case."""

    def __init__(self, dss: Context) -> None:
        self._value = dss.Properties.Value

    def word(self, name: str) -> str:
        return str(self._value(name)).lower()

    def number(self, name: str) -> float:
        return float(self._value(name))

    def share(self, percentage: str) -> float:
        return self.number(percentage) / 100

    def flag(self, name: str) -> bool:
        return self.word(name) == "yes"

    def words(self, name: str) -> list[str]:
        return self.word(name).strip("[] ").replace(",", " ").split()

    def numbers(self, name: str) -> Floats:
        return np.array(self.words(name), dtype=float)


def select(interface: Any, name: str) -> Any:
    """Make an object of an interface such as `dss.Lines` active, and return the interface."""
    interface.Name(name)
    return interface


def option(dss: Context, name: str) -> str:
    """Return the value of an option, in lower case."""
    dss.Text.Command(f"Get {name}")
    return str(dss.Text.Result()).lower()


def rebuild(dss: Context) -> None:
    """Work out every element's admittance afresh, which only a change of frequency brings about."""
    frequency_hz = dss.Solution.Frequency()
    for passing_hz in (frequency_hz + 1, frequency_hz):
        dss.Solution.Frequency(passing_hz)
        restart(dss)


def restart(dss: Context) -> None:
    """Make the next solve forget every earlier one, even one that met a NaN."""
    dss.Solution.BuildYMatrix(2, True)
    dss.YMatrix.SolutionInitialized(False)


def classes(dss: Context, parent: str) -> list[str]:
    """Return the element classes of one family, such as "TPDClass", that the circuit uses."""
    found = []
    for name in dss.Basic.Classes():
        dss.Circuit.SetActiveClass(name)
        if dss.ActiveClass.ActiveClassParent() == parent and dss.ActiveClass.Count():
            found.append(name)
    return found


def elements(dss: Context, *kinds: str) -> Iterator[str]:
    """Make each enabled element of these classes active in turn, and yield its full name."""
    for kind in kinds:
        dss.Circuit.SetActiveClass(kind)
        for name in dss.ActiveClass.AllNames() if dss.ActiveClass.Count() else ():
            dss.Circuit.SetActiveElement(f"{kind}.{name}")
            if dss.CktElement.Enabled():
                yield f"{kind}.{name}"


def each(interface: Any) -> Iterator[int]:
    """Make each enabled element of an interface such as `dss.Loads` active; yield its index."""
    more = interface.First()
    while more:
        yield interface.Idx()
        more = interface.Next()


def disable(dss: Context, *kinds: str) -> None:
    """Take every element of these classes out of service."""
    for _ in elements(dss, *kinds):
        dss.CktElement.Enabled(False)


def edit(dss: Context, element: str, properties: str) -> None:
    """Set properties of an element whose name came from a user's file."""
    dss.Text.Command(f"Edit {quote(element)} {properties}")


def phasors(interleaved: Any) -> Complexes:
    """View one of OpenDSS's arrays of real and imaginary parts as complex numbers."""
    return np.asarray(interleaved, dtype=float).view(complex)


def admittance(dss: Context) -> Complexes:
    """Return the active element's admittance matrix between its conductors, in siemens."""
    entries = phasors(dss.CktElement.YPrim())
    return entries.reshape(round(len(entries) ** 0.5), -1).T
