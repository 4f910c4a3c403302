"""Building a feeder in an OpenDSS context, in the state that every episode starts from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgym.core.arrays import Complexes
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError
from gridgym.feeder.language.syntax import quote
from gridgym.feeder.library import DSSException
from gridgym.feeder.script import Script

TOLERANCE_PU = 1e-8
MAX_ITERATIONS = 100
TAP_STEP_PU = 0.00625

CONTROLS_OFF, CONTROLS_STATIC = -1, 0
VOLTAGE_CONTROLS = ("RegControl", "CapControl")
INVERTER_CONTROLS = ("InvControl", "ExpControl")  # they would override the agent
_PROTECTION = ("Fuse", "Relay", "Recloser")  # a trip would outlast its episode


@dataclass(frozen=True)
class Circuit:
    """A feeder's script, and the regulator taps to hold."""

    script: Script
    taps: Mapping[str, int]

    def compile(self, dss: Context) -> None:
        """Build the circuit as the file has it."""
        self.script.run(dss)
        for transformer, tap in self.taps.items():
            edit(dss, f"Transformer.{transformer}", f"wdg=2 tap={1 + tap * TAP_STEP_PU}")
        solution = dss.Solution
        solution.Convergence(TOLERANCE_PU)
        solution.MaxIterations(MAX_ITERATIONS)
        solution.MaxControlIterations(max(solution.MaxControlIterations(), MAX_ITERATIONS))
        solution.Algorithm(0)

    def settle(self, dss: Context) -> None:
        """Let the controls act once at the file's own load, then solve the base case.

        That leaves the controls off, and the PVSystems out: gridgym puts its own in their place.
        """
        disable(dss, *_PROTECTION, *INVERTER_CONTROLS)
        self._solve(dss)
        others = [kind for kind in classes(dss, "TControlClass") if kind not in VOLTAGE_CONTROLS]
        disable(dss, "PVSystem", *others)
        dss.Solution.ControlMode(CONTROLS_OFF)
        self._solve(dss)

    def _solve(self, dss: Context) -> None:
        try:
            restart(dss)
            dss.Solution.Solve()
        except DSSException as error:
            raise FeederError(f"{self.script.path}: the base case fails. {error}") from error
        if not (dss.Solution.Converged() and np.isfinite(dss.Circuit.AllBusVMag()).all()):
            raise FeederError(
                f"{self.script.path}: the power flow does not converge at the file's own load. "
                "Check the loads' kW and kV, the lines' lengths and units, and whether a load of "
                "model 3, 4 or 6 sits on its Vminpu or Vmaxpu."
            )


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
