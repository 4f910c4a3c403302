"""The damping and frequency envs, and their baselines."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from dynamics.cases import DYR, edited, write
from support import TWO_AREA

import gridgym
from gridgym import baselines
from gridgym.baselines.damping import lqg
from gridgym.dynamics import CaseError, bundled_files, simulate
from gridgym.evaluation.rollout import roll_out

DAMPING, FREQUENCY = "gridgym/Damping-TwoArea-v0", "gridgym/Frequency-TwoArea-v0"
NOMINAL = {"onset_s": 0.5, "inertia": 1, "loading": 1, "noise": 0}
both = pytest.mark.parametrize("env_id", [DAMPING, FREQUENCY])


class Held(baselines.Controller):
    """One action for each row, or for all, throughout."""

    def __init__(self, model, actions):
        super().__init__(model)
        self.actions = actions

    def act(self, observations):
        return np.zeros((len(observations), len(self.model.action_names))) + self.actions


def run(env_id, actions=0.0, rows=1, pins=None, seeds=None, **arguments):
    envs = gym.make_vec(env_id, rows, **arguments)
    return roll_out(Held(envs.nominal_model, actions), envs, seeds or range(rows), pins)


def returns(rollout):
    return rollout.rewards.sum(axis=0, where=rollout.running)


def test_action_zero_is_the_simulation_and_the_sensors_show_it_late():
    pins = NOMINAL | {"event": "fault 8 open 7-8:2", "fault_cycles": 4, "delay_s": [0.1, 0.125]}
    ours = run(DAMPING, rows=2, pins=pins)
    events = [
        {"kind": "fault", "at_s": 0.5, "bus": 8, "duration_s": 4 / 60},
        {"kind": "line_trip", "at_s": 0.5 + 4 / 60, "buses": [7, 8], "circuit": 2},
    ]
    speeds = simulate(*bundled_files("two_area"), events, 10, 0.05).filter(like="speed").to_numpy()
    np.testing.assert_allclose(ours.info["speed_pu"][:, 0], speeds[1:], atol=1e-10)
    seen, true = ours.model.read(ours.observations, "speed_hz"), 60 * (speeds - 1)
    np.testing.assert_allclose(seen[2:, 0], true[:-2], atol=1e-6)
    np.testing.assert_allclose(seen[3:, 1], (true[:-3] + true[1:-2]) / 2, atol=1e-6)
    assert np.flatnonzero(ours.info["fault_on"][:, 0]).tolist() == [10, 11]


@both
def test_every_draw_is_at_rest_until_its_event_and_shows_only_noise(env_id):
    ours = run(env_id, rows=16, pins={"onset_s": 99, "noise": 2})
    assert abs(ours.info["speed_pu"] - 1).max() < 1e-8
    assert abs(ours.info["physics_residual"]).max() < 1e-8
    assert abs(returns(ours)).max() < 1e-6
    assert not ours.info["cost"].any()
    noise = ours.observations[..., 0]
    assert noise.std() == pytest.approx(2 * ours.model.sensors[0, 2], rel=0.05)
    assert abs(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]) < 0.06
    np.testing.assert_allclose(
        ours.info["p_e_pu"][0, :, 0], 7.01 * ours.parameters["loading"], rtol=1e-3
    )


def test_the_residual_is_the_nominal_swing_equations():
    pins = NOMINAL | {"event": "fault 8", "fault_cycles": 6, "inertia": {"1_1": [1, 1.2]}}
    ours = run(DAMPING, rows=2, pins=pins, dt_s=0.002, duration_s=2)
    speed, p_e, p_m, residual = (
        ours.info[k][..., 0] for k in ("speed_pu", "p_e_pu", "p_m_pu", "physics_residual")
    )
    inertial = 2 * 6.5 * 9 * np.diff(speed, axis=0) / 0.002
    np.testing.assert_allclose(residual[1:], inertial + p_e[1:] - p_m[1:], atol=1e-8)
    assert abs(residual[400:, 0]).max() < 0.01
    np.testing.assert_allclose(residual[400:, 1], -0.2 * inertial[399:, 1], atol=0.01)


@both
def test_the_return_does_not_depend_on_the_step(env_id):
    sums = [returns(run(env_id, 0.2, 8, dt_s=dt_s)) for dt_s in (0.01, 0.05, 0.25)]
    np.testing.assert_allclose(sums[1], sums[0], rtol=0.02)
    np.testing.assert_allclose(sums[2], sums[0], rtol=0.02)


@pytest.mark.parametrize(
    ("env_id", "actions", "pins"),
    [
        (DAMPING, np.array([1, 1, -1, -1]), {"fault_cycles": np.linspace(0, 60, 16)}),
        (FREQUENCY, -1, {"event": "trip 1_1", "inertia": np.linspace(0.2, 3, 16), "charge": 0}),
    ],
)
def test_ending_early_never_pays(env_id, actions, pins):
    ours = run(env_id, actions, 16, pins)
    model, last = ours.model, ours.running.sum(axis=0) - 1
    failed = ours.info["secure"][last, range(16)] == 0
    assert failed.any()
    going_on = ours.running & (ours.info["secure"] == 1)
    assert ours.rewards[going_on].min() >= -10 * model.dt_s - 1e-9
    worst_left = -10 * model.dt_s * (model.horizon - last)
    assert (ours.rewards[last, range(16)] < worst_left)[failed].all()
    assert ours.info["cost"][last, range(16)][failed].all()


def test_the_frequency_band_ends_an_episode():
    battery = [{"bus": 7, "mw": 1500, "mwh": 100}]
    ours = run(
        FREQUENCY,
        1.0,
        pins=NOMINAL | {"event": "load 7", "load_step": -1, "inertia": 0.5},
        batteries=battery,
    )
    furthest = abs(ours.info["speed_pu"][:, 0] - 1).max(axis=1)
    assert furthest[-2] < 0.05 < furthest[-1]
    assert np.ptp(ours.info["angle_rad"][-1]) < np.pi


def test_a_signal_moves_the_voltage_and_leaving_the_band_costs():
    ours = run(DAMPING, np.array([[0.3], [1.0]]), 2, NOMINAL | {"onset_s": 99})
    np.testing.assert_allclose(
        ours.info["v_pu"][-1, 0], np.array([1.03, 1.01] * 2) + 0.03, atol=0.004
    )
    assert ours.info["cost"][-1].tolist() == [0, 1]


def test_a_battery_is_limited_in_power_speed_and_energy():
    battery, pins = [{"bus": 7, "mw": 60, "mwh": 0.1}], NOMINAL | {"onset_s": 99, "charge": 0.5}
    ours = run(FREQUENCY, np.array([[1], [-1]]), 2, pins, batteries=battery)
    mw, charge = ours.info["battery_mw"][..., 0], ours.info["charge"][..., 0]
    np.testing.assert_allclose(mw[[0, 10]], [[24, -24], [60, -60]], rtol=1e-3)
    np.testing.assert_allclose(charge[-1], [0, 1], atol=1e-6)
    assert -1e-9 < charge.min() < charge.max() < 1 + 1e-9
    np.testing.assert_allclose(ours.info["energy_mwh"].sum(axis=0), 0.05, rtol=1e-3)
    # What it feeds in, the machines need not: but for the change in the loads and the losses.
    relief_mw = 100 * (ours.info["p_e_pu"][10, 1] - ours.info["p_e_pu"][10, 0]).sum() / 2
    assert relief_mw == pytest.approx(60, rel=0.25)
    seen = ours.model.read(ours.observations[1:], "deviation_hz")[20:, 0, 0]
    np.testing.assert_allclose(seen, ours.info["frequency_hz"][19:-1, 0] - 60, atol=0.03)


def test_the_default_loadings_stop_at_a_limit_and_a_pin_past_it_is_refused(tmp_path):
    raw, dyr = write(tmp_path, dyr=edited(DYR, "33 0.4", "0.8 0.4"))
    env = gym.make("gridgym/Damping-v0", raw=raw, dyr=dyr).unwrapped
    assert (env.nominal_model.loading_range.low, env.nominal_model.loading_range.high) == (
        0.95,
        1.025,
    )
    with pytest.raises(CaseError, match=r"At a loading of 1.05: .*line 3: TGOV1"):
        env.reset(options={"loading": 1.05})


def test_shedding_lies_where_the_events_of_a_heavy_case_reach_it(tmp_path):
    raw, dyr = write(tmp_path, dyr=DYR.replace("'TGOV1' 1 0.05", "'TGOV1' 1 0.005"))
    ours = run("gridgym/Frequency-v0", rows=16, raw=raw, dyr=dyr, events=["load 7", "load 9"])
    assert 59.5 < ours.model.shedding_hz < 60
    assert ours.info["below_shedding"].any(axis=0).mean() > 0.5


def test_an_infinite_bus_can_be_damped_against_but_holds_the_frequency(tmp_path):
    others = "".join(line + "\n" for line in DYR.splitlines() if not line.startswith("3 "))
    files = dict(zip(TWO_AREA, write(tmp_path, dyr=others + "3 'GENCLS' 1 0 0 /"), strict=True))
    assert run("gridgym/Damping-v0", **files).model.machine_names == ("1_1", "2_1", "4_1")
    with pytest.raises(CaseError, match="infinite bus"):
        gym.make("gridgym/Frequency-v0", **files)


@pytest.mark.parametrize(
    ("env_id", "arguments", "cause"),
    [
        ("gridgym/Damping-v0", {}, "Give both files"),
        (DAMPING, TWO_AREA, "use gridgym/Damping-v0"),
        (DAMPING, {"machines": ["5_1"]}, "Unknown machine"),
        (DAMPING, {"events": ["fault 80"]}, "Did you mean 'fault 8'"),
        (DAMPING, {"dt_s": 0.3}, "whole number of steps"),
        (FREQUENCY, {"batteries": [{"bus": 7, "kw": 1}]}, "bus, mw and mwh"),
        (FREQUENCY, {"batteries": [{"bus": 70, "mw": 1, "mwh": 1}]}, "no bus 70"),
        (FREQUENCY, {"shedding_hz": 49}, "shedding_hz must be above 57"),
    ],
)
def test_bad_arguments(env_id, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(env_id, **arguments)


@functools.cache
def baseline(env_id, name):
    fixed = {"mpc": {"margin": 0.3, "smoothing": 0.5, "locality": 2}}.get(name, {})  # for speed
    return baselines.make(name, gym.make(env_id).unwrapped.nominal_model, **fixed)


@pytest.mark.parametrize(
    ("env_id", "names"), [(DAMPING, ("pss", "lqg")), (FREQUENCY, ("droop", "mpc"))]
)
def test_the_baselines_beat_zero_and_no_constant_beats_the_simplest(env_id, names):
    scores = {
        name: gridgym.evaluate(baseline(env_id, name), env_id, 32).episodes["return"].mean()
        for name in ("zero", *names)
    }
    assert min(scores[name] for name in names) > 0.6 * scores["zero"]
    devices = len(baseline(env_id, "zero").model.action_names)
    rng, seeds = np.random.default_rng(0), list(gridgym.evaluation.episode_seeds(32))
    constants = np.vstack(
        [np.linspace(-1, 1, 11)[:, None] * np.ones(devices), rng.uniform(-1, 1, (9, devices))]
    )
    held = run(env_id, constants.repeat(32, axis=0), 640, seeds=seeds * 20)
    assert returns(held).reshape(20, 32).mean(axis=1).max() < scores[names[0]]


@pytest.mark.parametrize(
    ("env_id", "name"), [(DAMPING, "pss"), (DAMPING, "lqg"), (FREQUENCY, "mpc")]
)
def test_a_row_replays_alone_with_the_settings_given(env_id, name):
    tuned, envs = baseline(env_id, name), gym.make_vec(env_id, 5)
    rollout = roll_out(tuned, envs, range(5))
    again = baselines.make(name, envs.nominal_model, **tuned.settings)
    replayed = [again(observation) for observation in rollout.observations[:-1, 3]]
    np.testing.assert_array_equal(replayed, rollout.actions[:, 3])


def test_a_stabiliser_sees_only_its_own_machine():
    pss = baseline(DAMPING, "pss")
    pss.reset()
    observation = np.zeros(12)
    observation[pss.model.layout.local_columns("2_1")] = 0.01
    assert (pss(observation) != 0).tolist() == [False, True, False, False]


def test_lqg_still_damps_with_most_modes_left_out(monkeypatch):
    monkeypatch.setattr(lqg, "_MOST_STATES", 16)
    zero, settings = baseline(DAMPING, "zero"), baseline(DAMPING, "lqg").settings
    reduced = baselines.make("lqg", zero.model, **settings)
    swings = [
        gridgym.evaluate(c, DAMPING, 8, events=["fault 8"]).episodes["swing_hz_s"].mean()
        for c in (reduced, zero)
    ]
    assert swings[0] < 0.5 * swings[1]


@both
def test_frames_and_plots(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    for _ in range(30):
        env.step(np.full(env.action_space.shape, 0.3))
    assert first.shape == (640, 960, 3)
    assert (env.render() != first).any(axis=2).sum() > 1000
    figure = gridgym.plotting.plot_episode(["zero"], env_id, options={"onset_s": 0.6})
    assert "at 0.60 s" in figure.get_suptitle()
    assert [len(a.collections[0].get_segments()[0]) for a in figure.axes] == [200] * len(
        figure.axes
    )
