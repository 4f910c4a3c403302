"""The native engine against OpenDSS."""

import gymnasium as gym
import numpy as np
import pytest
from random_feeders import HEAD, LINE_KINDS, TAIL, RandomFeeder
from support import assert_engines_agree, assert_identical, random_actions, reference, voltages
from toy_feeder import dss, plain_voltages, write  # noqa: F401

BACKENDS = ["native", "opendss"]
SMART_DS = "smartds/substations/p1uhs21_1247/p1uhs21_1247--p1udt5257/Master.dss"
PUBLIC_FEEDERS = {
    "csiro_lvft_j/Master.dss": {"inverters": [{"bus": "69", "kw": 10}]},
    "csiro_n_4wire/Master.dss": {"inverters": [{"bus": "7331", "kw": 5}], "load": "feeder"},
    SMART_DS: {"inverters": [{"bus": "p1ulv2723", "kw": 5}], "load": "feeder"},
    "epri_ckt5/Master_ckt5.dss": {"inverters": [{"bus": "28285", "kw": 500}]},
    "epri_j1/Master_withPV.dss": {},
}


def test_200_randomised_days_of_ieee13():
    assert_engines_agree(feeder="ieee13", randomization="Both", rows=50, steps=4 * 97 - 1)


@pytest.mark.parametrize("feeder", ["ieee34", "ieee123"])
@pytest.mark.parametrize("days", [{}, {"solar": "year", "load": "year"}], ids=["nominal", "year"])
def test_larger_ieee_feeders(feeder, days):
    assert_engines_agree(feeder=feeder, randomization="Both", rows=3, **days)


def test_with_a_settled_droop():
    assert_engines_agree(feeder="ieee34", randomization="Both", rows=2, local_control="ieee1547")


@pytest.mark.parametrize("seed", range(40))
def test_random_feeders(seed, write):
    feeder = RandomFeeder(seed)
    assert_engines_agree(
        feeder=write(feeder.text),
        inverters=feeder.inverters,
        randomization="Both",
        solar=np.full(96, 0.6),
        load=np.tile([0.3, 1.0, 0.7], 32),
        rows=2,
        steps=6,
        seed=seed,
    )


@pytest.mark.parametrize("master", PUBLIC_FEEDERS)
def test_public_feeders(master):
    arguments = {"feeder": reference(f"feeders/{master}"), "randomization": "Both"}
    arguments |= PUBLIC_FEEDERS[master]
    assert_engines_agree(controls="frozen", **{"load": "nominal"} | arguments)

    env = gym.make("gridgym/VoltVar-v0", **arguments)
    assert env.unwrapped.backend == "native"
    env.reset(seed=0)
    assert all(env.step(action)[4]["converged"] for action in random_actions(env, 8))


@pytest.mark.parametrize("model", range(1, 9))
@pytest.mark.parametrize("rated_kv", [11.0, 12.47, 14.0, 20.0, 30.0])
def test_each_load_model_in_each_range_of_voltage(model, rated_kv, write, dss):
    """Rated from 11 to 30 kV, the load sees 1.13 pu down to 0.42 pu."""
    text = (
        f"{HEAD.format(hz=60, pu=1)} New Line.a bus1=b0 bus2=b1 linecode=coupled length=4\n"
        f"New Load.a bus1=b1 kv={rated_kv} kw=1500 kvar=700 model={model} cvrwatts=0.7 cvrvars=2.6 "
        f"zipv=[0.2 0.3 0.5 0.6 0.1 0.3 0.61]\n{TAIL}Set tolerance=1e-9 maxiterations=100\n"
    )
    inverters, flat = [{"bus": "b1", "kw": 100}], np.ones(96)
    env = gym.make(
        "gridgym/VoltVar-v0",
        feeder=write(text),
        inverters=inverters,
        solar=0 * flat,
        load=flat,
        backend="native",
    )
    env.reset()
    assert env.unwrapped.node_voltages() == pytest.approx(plain_voltages(dss, text), abs=2e-6)


def two_bus(line, length_km=3.0, kvar=600.0, kw=2000.0):
    return (
        f"{HEAD.format(hz=60, pu=1)}"
        f"New Line.a bus1=b0 bus2=b1 {line} length={length_km} units=km\n"
        "New Line.switch bus1=b1 bus2=b2 switch=yes\n"
        f"New Load.a bus1=b2 kv=12.47 kw={kw} pf=0.9\n"
        f"New Capacitor.c bus1=b2 kv=12.47 kvar={kvar} numsteps=3\n"
        f"{TAIL}Set tolerance=1e-9\n"
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("line", LINE_KINDS.values(), ids=LINE_KINDS)
def test_each_parameter_acts_as_the_same_change_to_the_file(backend, line, write, dss):
    env = gym.make(
        "gridgym/VoltVar-v0",
        feeder=write(two_bus(line)),
        inverters=[{"bus": "b2", "kw": 1000}],
        solar=np.full(96, 0.5),
        load=np.ones(96),
        backend=backend,
    )
    sun = "New Generator.pv bus1=b2 kv=12.47 kw=600 kvar=0\n"
    changes = [
        ({"line_length": 1.2}, two_bus(line, length_km=3.6)),
        ({"line_length": 1.2}, two_bus(line, length_km=3.6)),  # edits never compound
        ({"capacitor_rating": 0.5}, two_bus(line, kvar=300)),
        ({"capacitor_rating": 0.0}, two_bus(line, kvar=0)),
        ({"load_scale": 1.3}, two_bus(line, kw=2600)),
        ({"solar_scale": 1.2}, two_bus(line) + sun),
        ({}, two_bus(line)),
    ]
    for parameters, text in changes:
        env.reset(options={"parameters": {"solar_scale": 0.0} | parameters})
        assert env.unwrapped.node_voltages() == pytest.approx(plain_voltages(dss, text), abs=2e-6)
    assert list(env.unwrapped.episode_parameters["line_length"]) == ["a"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_power_balances_against_opendss_own_meters(backend, write, dss):
    text = two_bus(LINE_KINDS["geometry"])
    arguments = {"solar": np.full(96, 0.5), "load": np.ones(96), "backend": backend}
    inverters = [{"bus": "b2", "kw": 1000, "kva": 1300}]
    env = gym.make("gridgym/VoltVar-v0", feeder=write(text), inverters=inverters, **arguments)
    env.reset()
    info = env.step(np.array([-0.4]))[4]
    plain_voltages(dss, text + "New Generator.pv bus1=b2 kv=12.47 kw=500 kvar=-520\n")
    assert info["loss_kw"] == pytest.approx(dss.Circuit.Losses()[0] / 1e3, rel=1e-4)
    assert info["load_kw"] + info["loss_kw"] - 500 == pytest.approx(-dss.Circuit.TotalPower()[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_reset_is_exact_after_any_history(backend):
    env = gym.make("gridgym/VoltVar-IEEE13-Both-v0", backend=backend)
    actions = random_actions(env, 5)

    def episode():
        return env.reset(seed=3), [env.step(action) for action in actions], voltages(env)

    first = episode()
    env.reset(seed=4, options={"parameters": {"load_scale": 1e6}})
    assert env.step(actions[0])[2]
    assert_identical(episode(), first)


def test_a_load_that_jumps_across_its_limit_does_not_end_the_day(write):
    """Above 1.05 pu this load gives fewer vars, which brings it back below: it has no solution."""
    text = (
        f"{HEAD.format(hz=60, pu=1.04)} New Line.a bus1=b0 bus2=b1 r1=0.1 x1=3 r0=0.1 x0=3\n"
        f"New Load.a bus1=b1 kv=12.47 kw=1500 kvar=-900 model=4 cvrwatts=0.8 cvrvars=3\n{TAIL}"
    )
    envs = assert_engines_agree(
        feeder=write(text),
        inverters=[{"bus": "b1", "kw": 1}],
        load=np.linspace(0.3, 0.7, 96),
        scale=0.0,
    )
    envs.reset()
    iterations = []
    for _ in range(96):
        envs.step(np.zeros((1, 1)))
        iterations.append(envs.task.engine.solver.iterations[0])
    assert max(iterations) > 2 * np.median(iterations), "no interval needed a second attempt"
