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
