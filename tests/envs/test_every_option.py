"""Seeds, copies, autoresets and the checkers, with every device and term in use."""

import copy
import pickle

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from pettingzoo.test import parallel_api_test, parallel_seed_test
from support import assert_identical, random_actions

import gridgym
from gridgym.tasks.volt_var.observables import NAMES

ID = "gridgym/VoltVar-IEEE13-Year-v0"


def most_charge(state):
    return state.soc.sum(axis=-1) - state.loading.max(axis=-1)


DEVICES = {
    "actions": ["vars", "curtailment", "batteries", "taps", "capacitors"],
    "inverters": {"share": 0.5, "kw_per_load_kw": 1.5, "seed": 1},
    "batteries": [{"bus": "675", "kw": 200, "kwh": 400}, {"bus": "611", "kw": 50, "kwh": 40}],
    "step_minutes": 120,
    "episode_days": 2,
}
TERMS = {
    "observations": list(NAMES),
    "sensors": ["675", "611"],
    "reward": dict.fromkeys(
        ["voltage", "loss", "overload", "curtailment", "wear", "energy_cost"], 1
    ),
    "price": [0.1, 0.3],
    "tap_steps": 3,
}
OWN = {"reward": most_charge, "local_control": "ieee1547", "voltage_noise_pu": 0.001}
every_option = pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(DEVICES | options | {"backend": backend}, id=f"{name}-{backend}")
        for name, options in (("terms", TERMS), ("own", OWN))
        for backend in ("native", "opendss")
    ],
)


@every_option
@pytest.mark.filterwarnings("error::UserWarning", "ignore:Unknown reset option")
def test_the_checkers(arguments):
    check_env(gym.make(ID, **arguments).unwrapped, skip_render_check=True)
    for zones in (None, 3):
        parallel_api_test(gridgym.parallel_env(ID, zones=zones, **arguments), num_cycles=30)
    parallel_seed_test(lambda: gridgym.parallel_env(ID, zones=2, **arguments), num_cycles=30)


@every_option
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batch_replays_single_envs(arguments, mode):
    batch = gym.make_vec(ID, 3, autoreset_mode=mode, **arguments)
    singles = gym.vector.SyncVectorEnv([lambda: gym.make(ID, **arguments)] * 3, autoreset_mode=mode)
    assert_identical(batch.reset(seed=7), singles.reset(seed=7))
    for step, actions in enumerate(random_actions(batch, 55)):
        result = batch.step(actions)
        assert_identical(result, singles.step(actions))
        mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED)
        mask[1] |= step == 5  # so that rows end at different times
        if mask.any():
            assert_identical(
                *(envs.reset(options={"reset_mask": mask}) for envs in (batch, singles))
            )


@every_option
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_and_apart(arguments, clone):
    envs = gym.make_vec(ID, 2, **arguments)
    envs.reset(seed=0)
    for actions in random_actions(envs, 15):
        envs.step(actions)
    twin, later = clone(envs), random_actions(envs, 20, seed=1)
    assert_identical([twin.step(a) for a in later], [envs.step(a) for a in later])
