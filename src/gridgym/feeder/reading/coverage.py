"""What in a circuit only OpenDSS can solve, and what neither engine can."""

from collections.abc import Iterable, Iterator

import numpy as np

from gridgym.feeder.access import Properties, admittance, classes, edit, elements, option
from gridgym.feeder.circuit import Built
from gridgym.feeder.contexts import Context
from gridgym.feeder.errors import FeederError
from gridgym.feeder.reading.shapes import Shapes
from gridgym.feeder.reading.units import has_own_law
from gridgym.feeder.series import Columns
from gridgym.profiles.resampling import STEP_MINUTES

_COVERED_DEVICES = ("Vsource", "Load", "Generator", "PVSystem", "Storage")


def uncovered_elements(dss: Context, shapes: Shapes) -> Iterator[str]:
    """Name the devices and settings that the native engine does not model."""
    read = Properties(dss)
    yield from elements(dss, *(k for k in classes(dss, "TPCClass") if k not in _COVERED_DEVICES))
    for name in elements(dss, "Generator"):
        if (model := read.word("model")) not in ("1", "2"):
            yield f"{name} (model {model})"
        elif read.flag("usefuel"):
            yield f"{name} (UseFuel)"
        elif read.word("dispmode") != "default" and read.number("dispvalue") > 0:
            yield f"{name} (DispMode)"
    for name in elements(dss, "PVSystem"):
        if has_own_law(read):
            yield f"{name} (Balanced, LimitCurrent or grid-forming)"
    for name in elements(dss, "Load") if shapes.is_yearly else ():
        if read.word("cvrcurve") and read.word("model") == "4":
            yield f"{name} (CVRCurve)"
    for name in elements(dss, "Vsource", "Reactor"):  # the native matrix is symmetric
        y = admittance(dss)
        if abs(y - y.T).max() > 1e-9 * abs(y).max():
            yield f"{name} (Z2 differs from Z1)"
    if option(dss, "LongLineCorrection") == "yes":  # and linear in each length
        yield "LongLineCorrection"


def refuse_outages(built: Built, shapes: Shapes) -> None:
    """Refuse a feeder whose protection opens, at the file's own load or at its shapes' heaviest."""
    if not built.protection or built.circuit.is_frozen:
        return
    dss = built.dss
    _refuse_if_tripped(built, "at the file's own load")
    rated = [(load.kW(), shapes.followed()) for load in dss.Loads]
    own = [shapes.load_shape(name) for _, name in rated]
    columns = Columns(shape.p for shape in own)
    kw = [1.0 if shape.is_actual else kw for shape, (kw, _) in zip(own, rated, strict=True)]
    weights = np.bincount(columns.of([shape.p for shape in own]), kw)
    table = columns.table(STEP_MINUTES).reshape(-1, len(columns))
    heaviest = int((table @ weights).argmax())
    for name in {name for _, name in rated if name}:
        shape = shapes.load_shape(name)
        p, q = (
            s.sampled(columns.days, STEP_MINUTES)[heaviest] for s in (shape.p, shape.q or shape.p)
        )
        qmult = f"qmult=[{q}]" if shape.q else ""
        edit(dss, f"LoadShape.{name}", f"npts=1 interval=1 mult=[{p}] {qmult}")
    hour = (1 + heaviest) * STEP_MINUTES / 60
    dss.Text.Command(f"Set Mode={'yearly' if shapes.is_yearly else 'daily'}")
    dss.Solution.DblHour(hour)
    dss.Solution.InitSnap()
    dss.Solution.SolveNoControl()
    _refuse_if_tripped(built, f"at hour {hour:g} of the file's shapes")


def _refuse_if_tripped(built: Built, when: str) -> None:
    dss = built.dss
    _enable(dss, built.controls, False)
    _enable(dss, built.protection, True)
    dss.CtrlQueue.ClearQueue()
    dss.Solution.SampleControlDevices()
    if dss.CtrlQueue.QueueSize():
        kinds = {name.partition(".")[2]: name for name in built.protection}
        tripped = dss.CtrlQueue.Queue()[1].rstrip(", ").rpartition(",")[2].strip()
        raise FeederError(
            f"{kinds.get(tripped, tripped)} would open {when}, and gridgym does not model outages. "
            "Raise its rating, disable it, or pass controls='frozen'."
        )


def _enable(dss: Context, names: Iterable[str], is_enabled: bool) -> None:
    for name in names:
        dss.Circuit.SetActiveElement(name)
        dss.CktElement.Enabled(is_enabled)
