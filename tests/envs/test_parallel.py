"""The PettingZoo adapter."""

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, state_test
from pettingzoo.utils.conversions import parallel_to_aec
from support import ID_ARGUMENTS, assert_identical, random_actions

import gridgym

BOTH = "gridgym/VoltVar-IEEE13-Both-v0"
every_id = pytest.mark.parametrize("env_id", ID_ARGUMENTS)


@every_id
@pytest.mark.parametrize("observations", ["local", "global"])
@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on names, and the tests' own option
def test_pettingzoos_own_checks(env_id, observations):
    def make():
        return gridgym.parallel_env(env_id, observations, **ID_ARGUMENTS[env_id])

    parallel_api_test(make(), num_cycles=110)
    parallel_seed_test(make, num_cycles=10)
    state_test(parallel_to_aec(make()), make(), num_cycles=5)


@pytest.mark.parametrize("env_id", [BOTH, "gridgym/WSCC9-Fault-v0"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_as_an_aec_env(env_id):
    api_test(parallel_to_aec(gridgym.parallel_env(env_id)), num_cycles=110)


@every_id
def test_the_agents_meet_the_single_envs_physics(env_id):
    agents, env = (
        make(env_id, **ID_ARGUMENTS[env_id]) for make in (gridgym.parallel_env, gym.make)
    )
    agents.reset(seed=4)
    env.reset(seed=4)
    for action in random_actions(env, env.unwrapped.nominal_model.horizon):
        _, rewards, terminated, truncated, infos = agents.step(
            dict(zip(agents.agents, action[:, None], strict=True))
        )
        expected = env.step(action)
        for name in agents.possible_agents:
            result = agents.state(), rewards[name], terminated[name], truncated[name], infos[name]
            assert_identical(result, expected)
        if any(expected[2:4]):
            break
    assert agents.agents == []


def test_an_inverter_sees_its_own_voltage_its_own_sun_and_the_time():
    agents = gridgym.parallel_env(BOTH)
    agents.reset(seed=0)
    for _ in range(40):
        observations = agents.step(dict.fromkeys(agents.agents, 0.1))[0]
    named = dict(zip(agents.observation_names, agents.state(), strict=True))
    expected = [agents.node_voltages()["611.3"], named["pv_share[PV611]"], 40 / 96]
    assert observations["PV611"] == pytest.approx(expected)


def test_it_survives_cloudpickle_in_mid_episode():
    agents = gridgym.parallel_env(BOTH)
    agents.reset(seed=0)
    actions = dict.fromkeys(agents.agents, np.array([0.3]))
    agents.step(actions)
    assert_identical(
        cloudpickle.loads(cloudpickle.dumps(agents)).step(actions), agents.step(actions)
    )


def test_bad_input():
    agents = gridgym.parallel_env(BOTH)
    agents.reset(seed=0)
    with pytest.raises(ValueError, match="an action for each"):
        agents.step({"PV675": 0.0})
    with pytest.raises(ValueError, match="PV675 must be one number"):
        agents.step(dict.fromkeys(agents.agents, np.zeros(2)))
    with pytest.raises(ValueError, match="add '680' to buses"):
        gridgym.parallel_env(BOTH, buses=["675"])
