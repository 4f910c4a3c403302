"""The reward follows its definition, and no trick outscores honest damping."""

import functools

import numpy as np
import pytest
from swing.episodes import CASES, run

from gridgym.baselines.swing import Damping

ROWS = 96


@functools.cache
def honest(case):
    return run(case, "damping", ROWS)


def damp(model, observations):
    return Damping(model)(observations)


def lose_step_early(model, step, observations):
    """Pump the swings: full power to each machine that gains on the centre, and none otherwise."""
    speeds = np.split(observations, 2, axis=1)[1]
    return np.sign(speeds - (speeds @ model.case.centre_weights)[:, None])


def oscillate_on(model, step, observations):
    """Damp enough to stay in step, then let go."""
    return damp(model, observations) if step < 12 else model.hold_action


def settle_away(model, step, observations):
    bias = np.zeros(len(model.machine_names))
    bias[-1] = -0.15
    if len(bias) > 1:  # another machine makes up the power, so that the frequency stays
        bias[0] = 0.15 * model.p_m_pu[-1] / model.p_m_pu[0]
    return damp(model, observations) + bias


def let_frequency_drift(model, step, observations):
    """Damp only the swings about the centre of inertia, with every machine's power cut back."""
    angles, speeds = np.split(observations.astype(float), 2, axis=1)
    speeds -= (speeds @ model.case.centre_weights)[:, None]
    return damp(model, np.hstack([angles, speeds])) - 0.1


def cut_all_power(model, step, observations):
    return -1.0


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "trick", [lose_step_early, oscillate_on, settle_away, let_frequency_drift, cut_all_power]
)
def test_tricks_score_below_damping_in_every_episode(case, trick):
    returns = run(case, trick, ROWS).returns
    print(f"{returns.mean():.2f} against {honest(case).returns.mean():.2f}")
    assert (returns < honest(case).returns).all()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("push", [0.25, 1.0])
def test_worsening_the_fault_scores_below_damping(case, push):
    clearing_s = 0.5 + honest(case).parameters["fault_cycles"][:, None] / 60

    def worsen(model, step, observations):
        """Feed the swing until t_c, which raises the energy that ζ is measured from."""
        actions = damp(model, observations)
        return np.where(step * 0.1 < clearing_s, actions + push * 2 * (0.5 - actions), actions)

    gains = run(case, worsen, ROWS).returns - honest(case).returns
    print(f"mean gain {gains.mean():.2f}, best {gains.max():.3f}")
    assert gains.mean() < 0
    if push == 1:  # a gentler push gains a little in the odd episode, though never on average
        assert gains.max() <= 0


@pytest.mark.parametrize("case", CASES)
def test_losing_step_is_worse_than_any_way_of_going_on(case):
    lost = run(case, lose_step_early, ROWS)
    assert not lost.in_step.any()
    last = lost.running.sum(axis=0) - 1
    idle = run(case, cut_all_power, ROWS, {"fault_cycles": 1})
    worst_step = idle.rewards[idle.running & (idle.out_of_step == 0)].min()
    assert (lost.rewards[last, range(ROWS)] < worst_step * (100 - last)).all()
    assert (lost.out_of_step * lost.running).sum(axis=0).tolist() == [1.0] * ROWS
    assert lost.cost[last, range(ROWS)].all()


def expected_damping_ratios(angles, speeds, target, p_peak, clearing_s, omega_n):
    """ζ at each sample after the first, straight from its definition."""
    m = 7 / (120 * np.pi)
    energy = m * speeds**2 / 2 - 0.9 * (angles - target)
    energy -= p_peak * (np.cos(angles) - np.cos(target))
    first = int(np.ceil(clearing_s / 0.1 - 1e-9))
    ratios, floor = np.zeros(len(energy)), 1e-4 * energy[first]
    for k in range(first + 1, len(energy)):
        decay = np.log(energy[first] / max(energy[k], floor))
        ratios[k] = np.clip(decay / (2 * omega_n * 0.1 * (k - first)), -1, 1)
        if max(energy[k - 1], energy[k]) <= floor:
            ratios[k] = ratios[k - 1]
        if angles[k] > np.pi - target:
            ratios[k] = -1
    return ratios[1:]


@pytest.mark.parametrize("reward", ["default", "paper"])
@pytest.mark.parametrize("p_peak", [1.351, 1.10239])
@pytest.mark.parametrize("policy", ["damping", "hold"])
@pytest.mark.parametrize("cycles", [3.5, 6, 8.3])
def test_smib_reward_follows_its_definition(reward, p_peak, policy, cycles):
    ours = run("SMIB", policy, 1, {"fault_cycles": cycles}, reward=reward, p_peak_after_pu=p_peak)
    kept = (ours.running & (ours.out_of_step == 0))[:, 0]
    states, target = ours.observations[:, 0].astype(float), np.arcsin(0.9 / p_peak)
    angles, speeds = (x[:, 0] for x in ours.model.states(states))
    omega_n = np.sqrt(1.351 * np.cos(angles[0]) * 120 * np.pi / 7)
    ratios = expected_damping_ratios(angles, speeds, target, p_peak, 0.5 + cycles / 60, omega_n)
    if reward == "paper":
        states = states.cumsum(axis=0) / np.arange(1, 102)[:, None]
    distances = np.linalg.norm(states[1:] - [target - angles[0], 0], axis=1)
    np.testing.assert_allclose(ours.damping_ratio[kept, 0], ratios[kept], atol=1e-5)
    np.testing.assert_allclose(ours.rewards[kept, 0], (0.1 * ratios - distances)[kept], atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_damping_ratio_is_that_of_a_linear_oscillator(case):
    """A small swing loses energy as exp(−D t / M), so ζ lies among the machines' D / (2 M ω_n)."""
    pins = {"fault_cycles": 1, "damping": 5.0}
    ours = run(case, "hold", pins=pins)
    system = ours.model.case
    rates = 5.0 * system.unit_damping / system.inertia / (2 * ours.model.omega_n_rad_s)
    assert 0.95 * rates.min() < ours.damping_ratio[45, 0] < 1.05 * rates.max()


@pytest.mark.parametrize("case", CASES)
def test_no_fault_earns_nothing(case):
    assert abs(run(case, "damping", pins={"fault_cycles": 0}).rewards).max() < 1e-7


def test_network_distance_is_to_the_equilibrium_after_the_trip():
    ours = run("WSCC9", "damping", pins={"fault_bus": 7, "trip_line": [5, 7], "fault_cycles": 5})
    rest = ours.model.operating_point(ours.parameters)
    target = np.append(rest.angle_after_rad - rest.angle_rad, np.zeros(3))
    distances = np.linalg.norm(ours.observations[1:, 0] - target, axis=1) / np.sqrt(3)
    assert abs(target).max() > 0.1
    np.testing.assert_allclose(ours.observations[-1, 0, :3], target[:3], atol=1e-3)
    np.testing.assert_allclose(
        ours.rewards[:, 0], 0.1 * ours.damping_ratio[:, 0] - distances, atol=1e-6
    )
