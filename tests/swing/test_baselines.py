"""The baselines, the figures that summarise their episodes, and the stability that they buy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from swing.episodes import CASES, env_id, run

from gridgym import baselines
from gridgym.evaluation.clearing_time import critical_clearing_time
from gridgym.tasks.swing.metrics import measure


def metrics_of(ours):
    return measure(SimpleNamespace(**vars(ours), info=vars(ours)))


def test_damping_and_mpc_save_every_smib_fault_and_hold_does_not():
    cycles = np.linspace(3, 12, 361)
    pins = {"fault_cycles": cycles}
    assert run("SMIB", "damping", 361, pins).in_step.all()
    assert run("SMIB", "mpc", 361, pins).in_step.all()
    np.testing.assert_array_equal(run("SMIB", "hold", 361, pins).in_step, cycles < 60 * 0.13726)


@pytest.mark.parametrize("randomization", [None, "Machines"])
@pytest.mark.parametrize("case", CASES)
def test_hold_loses_about_a_third_and_control_saves_nearly_all(case, randomization):
    hold, damping, mpc = (
        run(case, name, 400, randomization=randomization) for name in ("hold", "damping", "mpc")
    )
    if case != "SMIB" and randomization is None:  # the share for SMIB is tested exactly above
        assert 0.6 < hold.in_step.mean() < 0.74
    assert min(damping.in_step.mean(), mpc.in_step.mean()) > 0.99
    assert np.median(mpc.returns) > np.median(damping.returns) > np.median(hold.returns)


def test_damping_is_the_stated_law():
    ours = run("SMIB", "damping", pins={"fault_cycles": 5})
    law = (0.9 - 1.2 * ours.observations[6:-1, 0, 1]).clip(0, 1.2)
    np.testing.assert_allclose(ours.p_m_pu[6:, 0], law, atol=1e-6)


@pytest.mark.parametrize("name", ["damping", "mpc"])
def test_replaying_one_row_of_observations_reproduces_its_actions(name):
    ours = run("WSCC9", name, 5, history=3)
    controller = baselines.make(name, ours.model)
    for row in (4, 1):
        controller.reset()
        replayed = [controller(observation) for observation in ours.observations[:-1, row]]
        np.testing.assert_array_equal(replayed, ours.actions[:, row])


def test_mpc_settles_at_the_equilibrium_after_kundurs_line_trip():
    ours = run("SMIB", "mpc", pins={"fault_cycles": 4}, p_peak_after_pu=1.10239)
    assert metrics_of(ours)["final_angle_error_rad"] < 1e-4


def test_metrics_of_a_damped_episode():
    ours = run("SMIB", "damping", pins={"fault_cycles": 6})
    metrics = metrics_of(ours)
    distances = np.linalg.norm(ours.observations[:, 0], axis=1)
    settled = round((0.5 + metrics["settling_time_s"].item()) / 0.1)
    assert distances[settled - 1] > 0.02 >= distances[settled:].max()
    assert metrics["final_angle_error_rad"] == abs(ours.observations[-1, 0, 0])
    assert metrics["control_effort"] == pytest.approx(0.1 * abs(ours.p_m_pu / 0.9 - 1).sum())


@pytest.mark.parametrize("case", CASES)
def test_an_insecure_episode_is_worst_on_every_metric_of_quality(case):
    ours = run(case, "hold", 40, randomization="Machines")
    metrics = metrics_of(ours)
    np.testing.assert_array_equal(metrics["in_step"], ours.in_step)
    secure = metrics["secure"]
    assert not (secure & ~ours.in_step).any()
    for name in ("settling_time_s", "final_angle_error_rad", "control_effort"):
        assert metrics[name][~secure].min() > metrics[name][secure].max()


def shut_turbines(observations):
    return np.full((len(observations), 3), -1.0)


def test_a_collapsed_grid_is_not_secure():
    ours = run("WSCC9", lambda model, step, observations: shut_turbines(observations), 100)
    metrics = metrics_of(ours)
    assert metrics["in_step"].mean() > 0.8
    assert not metrics["secure"].any()
    assert metrics["frequency_deviation_hz"][ours.in_step].min() > 20

    speeds_hz = ours.model.states(ours.observations[1:])[1] / (2 * np.pi)
    furthest_hz = np.take_along_axis(speeds_hz, abs(speeds_hz).argmax(-1)[..., None], -1)[..., 0]
    kept = ours.running & (ours.out_of_step == 0)
    np.testing.assert_allclose(ours.extreme_frequency_hz[kept], 60 + furthest_hz[kept], atol=1e-4)
    np.testing.assert_array_equal(ours.cost[kept], abs(furthest_hz[kept]) > 3)


def test_a_controller_earns_no_clearing_time_by_stopping_the_machines():
    fault = {"env_id": env_id("WSCC9"), "fault_bus": 7, "trip_line": [5, 7]}
    assert critical_clearing_time(shut_turbines, **fault) == 0
    # Uncontrolled, the frequency drifts out of band after this trip, but the machines stay in step.
    assert critical_clearing_time("hold", **fault) < critical_clearing_time(**fault)
    assert critical_clearing_time(**fault) == pytest.approx(0.161, abs=1e-3)


def test_control_buys_clearing_time():
    class Agent:
        def predict(self, observations, deterministic):
            return 0.5 - 2 * observations[:, -1:], None

    damped_s = critical_clearing_time("damping")
    assert damped_s > 12 / 60 > critical_clearing_time()
    assert critical_clearing_time(Agent(), history=10) == pytest.approx(damped_s, abs=2e-4)
    assert critical_clearing_time(lambda s: 0.5 - 2 * s[:, 1:]) == pytest.approx(damped_s, abs=2e-4)
    edge = run("SMIB", "damping", 2, {"fault_cycles": 60 * (damped_s + np.array([0, 1e-4]))})
    assert edge.in_step.tolist() == [True, False]


def test_clearing_time_grows_with_the_root_of_inertia():
    heavy_s = critical_clearing_time(parameters={"inertia": 4.0})
    assert heavy_s == pytest.approx(2 * 0.13726, abs=3e-4)


def test_clearing_time_at_the_ends_of_its_range():
    assert critical_clearing_time(longest_s=0.1) == math.inf
    assert critical_clearing_time(p_peak_after_pu=0.91) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"env_id": env_id("WSCC9")}, "give fault_bus"),
        ({"env_id": "gridgym/VoltVar-IEEE13-v0"}, "not a fault env"),
        ({"horizon_s": 20}, "horizon_s must be at most 9.5"),
        ({"randomization": "Machines"}, "not randomization"),
        ({"parameters": {"fault_cycles": 3}}, "what the search varies"),
        ({"tolerance_s": 0}, "tolerance_s"),
    ],
)
def test_clearing_time_refuses_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        critical_clearing_time(**arguments)
