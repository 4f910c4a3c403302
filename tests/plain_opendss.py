"""A feeder's day in plain OpenDSS, with nothing of gridgym's but a context to run it in."""

from typing import NamedTuple

import numpy as np
import pytest

from gridgym.feeder import contexts
from gridgym.feeder.library import DSSException

TIGHT = "Set Tolerance=1e-9 MaxIterations=2000 MaxControlIter=100"


class Interval(NamedTuple):
    volts: dict  # complex, by node
    loss_kw: float
    load_kw: float
    is_settled: bool


def solve(dss):
    """Solve, and return whether the power flow converged and the controls came to rest."""
    try:
        dss.Solution.Solve()
    except DSSException as error:
        if error.args[0] != 485:
            raise
        dss("Get Mode")
        return False
    return dss.Solution.Converged()


def read(dss, is_settled=True):
    names = [name.lower() for name in dss.Circuit.YNodeOrder()]
    volts = dict(zip(names, dss.Circuit.YNodeVArray().view(complex), strict=True))
    load_kw = sum(dss.CktElement.TotalPowers()[0] for _ in dss.Loads if dss.CktElement.Enabled())
    return Interval(volts, dss.Circuit.Losses()[0] / 1e3, load_kw, is_settled)


def run_day(dss, text, mode="daily", day=0):
    """Yield each interval of a run at 15 minutes, after a snapshot at the file's own load."""
    contexts.reset(dss)
    dss(text)
    dss(TIGHT)
    if not solve(dss):
        return
    dss(f"Set Mode={mode} StepSize=15m Number=1 Hour={24 * day}")
    for _ in range(96):
        yield read(dss, solve(dss))


def gap_pu(env, interval):
    """Return the largest gap in the voltage across any load, or at any watched bus."""
    model = env.unwrapped.nominal_model
    nodes = model.feeder.nodes
    theirs = np.array([interval.volts[name] for name in nodes.names[1:]]) / nodes.base_v[1:]
    gaps = np.append(0, env.unwrapped.solution().v_pu - theirs)
    pairs = np.concatenate([model.feeder.loads.branches["nodes"], model.watched.nodes])
    return abs(gaps[pairs[:, 0]] - gaps[pairs[:, 1]]).max()


def assert_follows(env, intervals, day=0):
    """Step `env` with no action beside OpenDSS's run, as long as that settles. Return how long."""
    env.reset(seed=0, options={"day": day})
    steps = 0
    for interval in intervals:
        if not interval.is_settled:
            break
        info = env.step(np.zeros(env.action_space.shape))[4]
        assert gap_pu(env, interval) < 1e-5, f"in interval {steps}"
        assert info["loss_kw"] == pytest.approx(interval.loss_kw, rel=1e-3)
        assert info["load_kw"] == pytest.approx(interval.load_kw, rel=1e-3, abs=1e-4)
        steps += 1
    return steps


class Replay:
    """The episode that a single env has just begun, typed into OpenDSS command by command.

    The loads follow the file's yearly shapes, hourly or constant, or else the env's one profile.
    """

    def __init__(self, dss, env):
        self.dss, self.env = dss, env.unwrapped
        self.model = model = self.env.nominal_model
        self.drawn = drawn = self.env.episode_parameters
        model.feeder.circuit.script.run(dss)
        for name, tap in model.feeder.circuit.taps.items():
            dss(f"Edit Transformer.{name} wdg=2 tap={1 + 0.00625 * tap}")
        dss(TIGHT.replace("2000", "100"))
        solve(dss)
        for name, factor in drawn["line_length"].items():
            dss.Lines.Name(name)
            dss.Lines.Length(dss.Lines.Length() * factor)
        for name, factor in drawn["capacitor_rating"].items():
            dss.Capacitors.Name(name)
            dss(f"Edit Capacitor.{name} kvar={dss.Capacitors.kvar() * factor}")
        self.added = [unit for unit in model.feeder.units if not unit.element]
        for index, unit in enumerate(self.added):
            for a, b in unit.branches:
                dss(
                    f"New Generator.u{index}_{a} phases=1 bus1={unit.bus}.{a}.{b} kw=0 kvar=0 "
                    f"kv={unit.rated_v / 1e3} vminpu=0.5 vmaxpu=1.5"
                )
        hz = dss.Solution.Frequency()
        for passing_hz in (hz + 1, hz):  # so that lines made from a geometry take their new length
            dss.Solution.Frequency(passing_hz)
            dss.Solution.BuildYMatrix(2, True)
        dss.YMatrix.SolutionInitialized(False)
        self.regulators = [regulator.transformer for regulator in model.feeder.grid.regulators]
        self.banks = [bank.name for bank in model.feeder.grid.banks]
        positions = self.positions()
        dss("Set Mode=yearly StepSize=15m Number=1")
        self.place(*positions)

    def step(self, step, powers):
        """Solve an interval, with the kW and kvar of each unit that the user added."""
        dss, model, drawn = self.dss, self.model, self.drawn
        profile = 1.0 if model.calendar.has_own_load else model.days.load[0, step, 0]
        if (
            dss.Solution.LoadMult() != drawn["load_scale"] * profile
        ):  # setting it rebuilds the matrix
            dss.Solution.LoadMult(drawn["load_scale"] * profile)
        # OpenDSS takes an hourly shape's nearest point, and gridgym holds it for the hour before.
        dss.Solution.DblHour(24 * drawn["day"] + step / 4 + 0.375)
        for _ in dss.PVsystems:
            dss.PVsystems.Irradiance(drawn["solar_scale"] * model.days.solar[0, step])
        for index, (unit, (kw, kvar)) in enumerate(zip(self.added, powers, strict=True)):
            for a, _ in unit.branches:
                dss.Generators.Name(f"u{index}_{a}")
                dss.Generators.kW(kw / len(unit.branches))
                dss.Generators.kvar(kvar / len(unit.branches))
        return read(dss, solve(dss))

    def _winding(self, name):
        self.dss.Transformers.Name(name)
        self.dss.Transformers.Wdg(2)
        winding = self.dss.Transformers
        low, high = winding.MinTap(), winding.MaxTap()
        return winding, (low + high) / 2, (high - low) / winding.NumTaps()

    def positions(self):
        """Return the taps, in steps, and the capacitors' steps."""
        taps = [
            (w.Tap() - middle) / step for w, middle, step in map(self._winding, self.regulators)
        ]
        steps = []
        for name in self.banks:
            self.dss.Capacitors.Name(name)
            steps.append(sum(self.dss.Capacitors.States()))
        return np.round(taps, 6), np.array(steps)

    def place(self, taps, steps):
        """Move the taps and steps, and cancel what the controls have booked."""
        self.dss.CtrlQueue.ClearQueue()
        for control in self.dss.RegControls:
            control.Reset()
        for control in self.dss.CapControls:
            control.Reset()
        for name, tap in zip(self.regulators, taps, strict=True):
            winding, middle, step = self._winding(name)
            winding.Tap(middle + tap * step)
        for name, on in zip(self.banks, steps, strict=True):
            self.dss.Capacitors.Name(name)
            (self.dss.CktElement.Close if on else self.dss.CktElement.Open)(1, 0)
            self.dss.Capacitors.States([int(s < on) for s in range(self.dss.Capacitors.NumSteps())])

    def take_over(self, solution):
        """Go on from the env's own state. Where loads jump, that includes its voltages."""
        self.place(solution.tap, solution.capacitor_steps)
        nodes = self.model.feeder.nodes
        volts = dict(zip(nodes.names[1:], solution.v_pu * nodes.base_v[1:], strict=True))
        memory = self.dss.dss_ffi.buffer(self.dss.YMatrix.VVector(), 16 * len(nodes.names))
        np.frombuffer(memory, complex)[1:] = [
            volts[n.lower()] for n in self.dss.Circuit.YNodeOrder()
        ]
