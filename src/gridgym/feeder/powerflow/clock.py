"""OpenDSS's clock, and all that follows it: shapes, dispatch, stored energy and fuel."""

from gridgym.feeder.access import Properties, edit, elements, option, select
from gridgym.feeder.circuit import CONTROLS_OFF, CONTROLS_STATIC, Built
from gridgym.feeder.language.syntax import quote
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.reading.shapes import CLOCKED_CLASSES, Shapes

_NO_TIME_S = 1e-9
_OVERSHOOT = 1e-9  # so that a battery ends at its limit, and not a hair before it


class Clock:
    """Puts a circuit into its daily or yearly mode, with its shapes at the problem's step."""

    def __init__(self, built: Built, problem: Problem) -> None:
        self._dss = dss = built.dss
        self._problem, self._shapes, read = problem, Shapes(built), Properties(dss)
        self._step_h, self._copies = problem.step_minutes / 60, 0
        mode = "yearly" if self._shapes.is_yearly else "daily"
        followers = [
            (name, mode, self._shapes.followed()) for name in elements(dss, *CLOCKED_CLASSES)
        ]
        for kind, key in (("CapControl", "controlsignal"), ("Load", "cvrcurve")):
            followers += [(name, key, read.word(key)) for name in elements(dss, kind)]
        copies = {shape: self._resampled(shape) for _, _, shape in followers if shape}
        for element, key, shape in followers:
            if shape:
                edit(dss, element, f"{key}={copies[shape]}")

        modes = {read.word("dispmode") for _ in elements(dss, "Generator", "Storage")}
        self._is_dispatched = bool(modes & {"loadlevel", "price"})
        if self._is_dispatched:
            self._resample_signals(mode)
        self._burns_fuel = any(read.flag("usefuel") for _ in elements(dss, "Generator"))
        self._storage = {}
        for battery in problem.feeder.batteries:
            if battery.is_autonomous:
                self._storage[str(battery.element)] = battery
        self._limited: set[str] = set()
        dss.Text.Command(f"Set Mode={mode} Number=1 StepSize={3600 * self._step_h}s")
        dss.Solution.IntervalHrs(self._step_h)
        dss.Solution.ControlMode(CONTROLS_STATIC)
        self._lived_hour: float | None = None

    def _resampled(self, name: str, scale: float = 1.0) -> str:
        """Copy a LoadShape at the problem's step, and return the copy's name."""
        shape, problem = self._shapes.load_shape(name), self._problem
        days = max(len(problem.timetable), shape.p.days)
        self._copies += 1
        copy = f"gridgym_shape{self._copies}"
        values = scale * shape.p.sampled(days, problem.step_minutes)
        self._dss.Text.Command(
            f"New LoadShape.{copy} npts={len(values)} interval={self._step_h} "
            f"useactual={shape.is_actual}"
        )
        select(self._dss.LoadShape, copy).PMult(values)
        if shape.q:
            self._dss.LoadShape.QMult(shape.q.sampled(days, problem.step_minutes))
        return copy

    def _resample_signals(self, mode: str) -> None:
        """Resample the price and the load level. The level takes over the load's multipliers."""
        dss, solution = self._dss, self._dss.Solution
        growth = (1 + solution.PctGrowth() / 100) ** (solution.Year() - 1) if solution.Year() else 1
        level = self._resampled(option(dss, f"Default{mode}"), solution.LoadMult() * growth)
        dss.Text.Command(f"Set Default{mode}={level}")
        if curve := option(dss, "PriceCurve"):
            series = self._shapes.other_shape("PriceShape", curve, "price")
            prices = series.sampled(series.days, self._problem.step_minutes).tolist()
            dss.Text.Command(
                f"Edit {quote(f'PriceShape.{curve}')} npts={len(prices)} interval={self._step_h} "
                f"price={prices}"
            )

    def rewind(self) -> None:
        self._lived_hour = None
        self._dss.Solution.DblHour(self._step_h)

    def show(self, hour: float, is_lived: bool) -> None:
        """Go to the interval that ends at `hour`. On leaving one that was lived, account for it."""
        dss, solution = self._dss, self._dss.Solution
        if self._lived_hour not in (None, hour):
            if self._burns_fuel:
                dss.Meters.SampleAll()
            solution.Cleanup()
            self._lived_hour = None
        if is_lived:
            self._lived_hour = hour
        while self._limited:
            battery = self._storage[name := self._limited.pop()]
            edit(dss, name, f"%kwrated={100 * battery.most_kw / battery.kw}")
        solution.DblHour(hour)
        if self._is_dispatched:  # only a whole time step looks up the signals, so take an empty one
            solution.ControlMode(CONTROLS_OFF)
            solution.StepSize(_NO_TIME_S)
            solution.Solve()
            solution.StepSize(3600 * self._step_h)
            solution.IntervalHrs(self._step_h)
            solution.DblHour(hour)
            solution.ControlMode(CONTROLS_STATIC)

    def limit_storage(self) -> bool:
        """Hold each battery that OpenDSS runs to its energy. Return whether that changed any."""
        dss, read, before = self._dss, Properties(self._dss), len(self._limited)
        for name in [name for name in self._storage if name not in self._limited]:
            store, kw = self._storage[name].store, self._storage[name].kw
            dss.Circuit.SetActiveElement(name)
            kwh, state = read.number("kwhstored"), read.word("state")
            if state == "discharging":
                most_kw = (kwh - store.reserve_kwh) * store.discharge_efficiency / self._step_h
                most_kw -= store.idling_kw
            else:
                most_kw = (store.kwh - kwh) / store.charge_efficiency / self._step_h
                most_kw += store.idling_kw
            dc_kw = abs(dss.CktElement.Variable("DCkW"))
            if state != "idling" and dc_kw > max(0.0, most_kw):
                share = (max(0.0, most_kw) / dc_kw + _OVERSHOOT) * abs(read.number("kw")) / kw
                edit(dss, name, f"%kwrated={100 * share}")
                self._limited.add(name)
        return len(self._limited) > before
