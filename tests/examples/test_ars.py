"""ARS learns, and its physics is that of Algorithm 1."""

import json
import subprocess
import sys
from collections import deque

import ars
import gymnasium as gym
import numpy as np
import pytest
from policy import Policy


@pytest.mark.parametrize("flag", ["", "--physics-informed"])
def test_it_improves_its_return_and_saves_the_machine(command, flag):
    results = command(f"ars.py --iterations 100 {flag}")
    assert results["curve"][0] < -100  # holding the power loses step on the long faults
    assert results["curve"][-1] > 0
    assert results["return"] > 0
    assert results["in_step"] == 1
    assert results["worst_final_error_rad"] < 0.01
    assert ars.score(results["policy"])["return"] == results["return"]


def test_it_runs_from_any_folder_without_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no torch here')")
    start = "import runpy, sys; sys.path.append(sys.argv.pop()); sys.argv.pop(0); "
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    words = [ars.__file__, "--iterations", "2", "--json", ars.__file__.removesuffix("ars.py")]
    done = subprocess.run(
        [sys.executable, "-c", start, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {"return", "in_step"} <= json.loads(done.stdout).keys()
    assert "2 of 2" in done.stderr


def test_the_seed_fixes_the_run():
    first, again, other = (ars.train(ars.Args(seed=s, iterations=3))[1] for s in (1, 1, 2))
    assert first == again != other


def test_it_trains_a_network_on_several_machines(command):
    flags = "--env gridgym/WSCC9-Fault-v0 --network --physics-informed"
    results = command(f"ars.py --iterations 3 {flags}")
    assert len(set(results["curve"])) == 3
    assert 0 < results["in_step"] < 1


def test_it_learns_to_damp_detailed_machines(command):
    flags = "--env gridgym/Damping-TwoArea-v0"
    results = command(f"ars.py --iterations 12 {flags}")
    assert results["curve"][-1] > 0.6 * results["curve"][0]
    assert results["secure"] > 0.9
    assert "need a fault env" in command(f"ars.py --physics-informed {flags}", status=2)


@pytest.mark.parametrize("case", ["SMIB", "WSCC9"])
@pytest.mark.parametrize("is_network", [False, True])
def test_the_surrogate_gradient_matches_finite_differences(case, is_network):
    args, rng = ars.Args(env=f"gridgym/{case}-Fault-v0", faults=4), np.random.default_rng(0)
    model = gym.make(args.env, history=ars.HISTORY).unwrapped.nominal_model
    family, worker = ars.Family(model, is_network), ars.Worker(args, policies=1)
    theta, seeds = family.first(rng), np.arange(4)[None]
    theta = theta + 0.05 * rng.standard_normal(theta.size)
    family.observe(worker.roll_out(family.layers(theta[None]), seeds))
    episodes = worker.roll_out(family.layers(theta[None]), seeds)
    seen = episodes.observations[0]

    def loss(weights):
        """From the library's own residual, with the policy's P_m put into it."""
        p_m_pu = model.mechanical_power(Policy(family.layers(weights))(seen[:, :-1]))
        residuals = model.physics_residual(
            model.states(seen[:, :-1])[1], *model.states(seen[:, 1:]), p_m_pu
        )
        return np.sum(np.square(residuals)[counted])

    counted = episodes.running[0, :, 1:].copy()  # steps whose next state was recorded
    counted[:, : model.first_control_step] = False
    residuals_pu = episodes.residuals_pu[0, :, :-1] * counted[..., None]
    gradient = family.surrogate_gradient(theta, seen[:, :-1], residuals_pu)
    for direction in rng.standard_normal((3, theta.size)):
        slope = (loss(theta + 1e-7 * direction) - loss(theta - 1e-7 * direction)) / 2e-7
        assert gradient @ direction == pytest.approx(slope, rel=1e-3)


def test_directions_have_the_mixed_covariance():
    args, guides = ars.Args(directions=100_000, isotropy=0.25), deque([np.array([0, 3.0, 0, 0])])
    directions = ars.draw_directions(np.random.default_rng(0), 4, guides, args)
    np.testing.assert_allclose(np.cov(directions.T), np.diag([0.25, 3.25, 0.25, 0.25]), atol=0.04)


def test_bad_arguments_are_refused(command):
    assert "best 8 of 4" in command("ars.py --directions 4", status=2)
    assert "--iterations" in command("ars.py --iterations 0", status=2)
