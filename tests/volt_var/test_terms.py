"""Chosen observations and rewards, the graph, zones, and evaluating a wrapped env."""

import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from pettingzoo.test import parallel_api_test
from support import assert_identical, random_actions
from toy_feeder import TOY, write  # noqa: F401
from typer.testing import CliRunner

import gridgym
from gridgym.cli import app
from gridgym.plotting import plot_episode
from gridgym.tasks.volt_var.observables import NAMES

IEEE13, BOTH = "gridgym/VoltVar-IEEE13-v0", "gridgym/VoltVar-IEEE13-Both-v0"
PRICES = [0.1] * 8 + [0.3] * 12 + [0.2] * 4
EVERYTHING = {
    "actions": ["vars", "curtailment", "batteries", "taps", "capacitors"],
    "batteries": [{"bus": "675", "kw": 200, "kwh": 400}],
    "price": PRICES,
}
WEIGHTS = {
    "voltage": 3,
    "loss": 2,
    "overload": 5,
    "curtailment": 0.01,
    "wear": 0.1,
    "energy_cost": 1e-3,
}


def least_loss(state):
    return -state.loss_kw


def test_each_observation_is_the_solutions():
    env = gym.make(BOTH, observations=NAMES[::-1], forecast_steps=3, **EVERYTHING)
    env.reset(seed=0)
    for action in random_actions(env, 30):
        observation = env.step(action)[0]
    model, state = env.unwrapped.nominal_model, env.unwrapped.solution()
    seen = {name: observation[columns] for name, columns in model.layout.observed.items()}
    assert observation in env.observation_space
    for name in seen.keys() & set(dir(state)) - {"v_pu", "price"}:
        assert seen[name] == pytest.approx(np.ravel(getattr(state, name)), rel=1e-6), name
        assert len(model.columns.get(name, [name])) == len(seen[name])
    assert [*seen["price"], *seen["price_forecast"]] == pytest.approx([0.1, 0.1, 0.3, 0.3])
    assert seen["pv_forecast"] == pytest.approx(model.days.solar[0, 31:34])
    assert seen["load_forecast"] == pytest.approx(model.days.load[0, 31:34, 0])


def test_sensors_are_fewer_than_the_buses_counted():
    few, every = gym.make(BOTH, sensors=["675", "632"]), gym.make(BOTH)
    few.reset(seed=0)
    every.reset(seed=0)
    (seen, *rest), (whole, *expected) = few.step(np.ones(4)), every.step(np.ones(4))
    assert few.unwrapped.observation_names[:3] == ("v_pu[675]", "v_pu[632]", "pv_share[PV675]")
    assert_identical((seen[:2], rest), (whole[[6, 0]], expected))


def test_the_reward_is_its_weighted_terms():
    envs = gym.make_vec(
        BOTH, 9, reward=WEIGHTS, solar=np.ones(96), load=np.full(96, 1.6), **EVERYTHING
    )
    assert not any(envs.reset(seed=0)[1][name].any() for name in WEIGHTS)
    before = envs.solution()
    _, reward, _, _, info = envs.step(random_actions(envs, 1)[0])
    state = envs.solution()
    moves = abs(state.tap - before.tap).sum(1) + abs(
        state.capacitor_steps - before.capacitor_steps
    ).sum(1)
    assert reward == pytest.approx(-sum(weight * info[name] for name, weight in WEIGHTS.items()))
    assert reward - info["task_reward"] == pytest.approx(
        -3 * info["voltage"] - 5 * info["overload"]
    )
    assert info["loss"] == pytest.approx(state.loss_kw / state.load_kw)
    assert info["wear"] == pytest.approx(moves)
    assert info["energy_cost"] == pytest.approx(0.1 * state.head_kw / 4)
    assert info["curtailment"] == pytest.approx(
        (2000 - state.inverter_kw.sum(1)) / 4
        - (1 - np.minimum(1, envs.episode_parameters["solar_scale"])) * 500
    )


def test_a_large_plant_behind_a_thin_line_costs_only_when_asked(write):
    arguments = {"feeder": write(TOY + "Edit Line.main normamps=20"), "solar": np.ones(96)}
    arguments["inverters"] = [{"bus": "café", "kw": 5000}]
    infos = []
    for reward in (None, {"overload": 1}):
        env = gym.make("gridgym/VoltVar-v0", reward=reward, **arguments)
        env.reset()
        infos.append(env.step(np.zeros(1))[4])
    excess = env.unwrapped.solution().loading[0] - 1
    assert excess == pytest.approx((5000 - 432) / 12.47 / 3**0.5 / 20 - 1, rel=0.02)
    assert [info["cost"] for info in infos] == pytest.approx([0, excess])
    assert [info["violations"] for info in infos] == [0, 1]


@pytest.mark.parametrize("reward", [WEIGHTS, {"energy_cost": 1}, least_loss])
def test_a_blackout_never_pays(reward):
    def total(load):
        env = gym.make(
            IEEE13, reward=reward, load=np.r_[np.ones(48), np.full(48, load)], price=PRICES
        )
        env.reset()
        rewards, is_over = [], False
        while not is_over:
            _, step_reward, terminated, truncated, _ = env.step(np.zeros(4))
            rewards.append(step_reward)
            is_over = terminated or truncated
        return len(rewards), sum(rewards)

    (short, failed), (whole, sound) = total(9.9), total(1.0)
    assert (short, whole) == (49, 96)
    assert failed < sound


def test_a_users_reward_sees_rows_only_in_a_batch():
    shapes = []
    env = gym.make(BOTH, reward=lambda state: shapes.append(state.v_pu.shape) or -state.loss_kw)
    envs = gym.make_vec(BOTH, 3, reward=f"{__name__}:least_loss")
    env.reset(seed=0)
    envs.reset(seed=0)
    _, reward, _, _, info = env.step(np.ones(4))
    assert reward == -info["loss_kw"] == envs.step(np.ones((3, 4)))[1][0]
    assert shapes[-1] == (len(env.unwrapped.nominal_model.columns["v_pu"]),)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"observations": ["sco"]}, "Unknown observation 'sco'"),
        ({"observations": ["price"]}, "Give price="),
        ({"sensors": ["rg60"]}, "'rg60' is on no watched bus"),
        ({"reward": {"wera": 1}}, "Did you mean 'wear'"),
        ({"reward": {"loss": -1}}, "weight of loss must be at least 0"),
        ({"reward": {"loss": 1}, "alpha": 3}, "either reward, or alpha"),
        ({"reward": {"energy_cost": 1}, "price": [[1], [2]]}, "price has shape"),
        ({"reward": "nowhere:f"}, "Cannot load the reward function 'nowhere:f'"),
        (
            {"reward": lambda state: state.loading},
            r"<lambda> must return.*shape \(2,\), not.*\(2, 17\)",
        ),
        (
            {"reward": lambda state: np.array([0, np.nan])},
            "<lambda> returned NaN or infinity in row 1",
        ),
    ],
)
def test_bad_terms_are_named(arguments, cause):
    def run():
        envs = gym.make_vec(IEEE13, 2, **arguments)
        envs.reset()
        envs.step(np.zeros((2, 4)))

    with pytest.raises(ValueError, match=cause):
        run()


def test_the_graph(write):
    model = gym.make(
        IEEE13, observations=["v_pu", "soc", "time_of_day"], **EVERYTHING
    ).unwrapped.nominal_model
    graph = model.graph()
    edges = {(graph.buses[a], graph.buses[b]) for a, b in graph.edge_index.T}
    assert {("671", "680"), ("680", "671"), ("633", "634")} <= edges
    assert len(edges) == 2 * (len(graph.buses) - 1)
    assert graph.edge_features.shape == (graph.edge_index.shape[1], len(graph.edge_feature_names))
    assert [graph.buses[bus] for bus in graph.observation_bus[:-1]] == [*model.feeder.buses, "675"]
    assert graph.observation_bus[-1] == -1
    assert [graph.buses[bus] for bus in graph.action_bus[[0, 8, 9, 13]]] == [
        "675",
        "675",
        "rg60",
        "611",
    ]
    assert graph.node_features[:, graph.node_feature_names.index("load_kw")].sum() == pytest.approx(
        3466
    )

    text = TOY + "Edit Line.main r1=0.3 x1=0.4 r0=0.3 x0=0.4 c1=0 c0=0 length=2"
    toy = gym.make("gridgym/VoltVar-v0", feeder=write(text), inverters=[{"bus": "café", "kw": 1}])
    r_pu, x_pu = toy.unwrapped.nominal_model.graph().edge_features[0, :2]
    assert [r_pu, x_pu] == pytest.approx(np.array([0.6, 0.8]) / (12.47**2 / 3), rel=1e-6)


@pytest.mark.parametrize("count", [1, 2, 4, 9])
def test_zones_share_out_the_devices_and_sensors(count):
    agents = gridgym.parallel_env(
        "gridgym/VoltVar-IEEE123-v0", zones=count, actions=["vars", "taps"]
    )
    held = np.concatenate(list(agents.action_columns.values()))
    assert sorted(held) == list(range(21))
    assert len(agents.possible_agents) == count
    assert max(map(len, agents.action_columns.values())) <= 2 * -(-21 // count)
    seen = np.concatenate([columns[:-1] for columns in agents.observation_columns.values()])
    assert sorted(seen) == list(range(100))
    parallel_api_test(agents, num_cycles=100)


def test_a_batch_of_agents_is_the_vector_env_in_slices():
    zones = {"east": ["PV675", "PV680"], "west": ["PV652", "PV611"]}
    agents, envs = gridgym.parallel_env(BOTH, num_envs=5, zones=zones), gym.make_vec(BOTH, 5)
    agents.reset(seed=0)
    envs.reset(seed=0)
    for actions in random_actions(envs, 100):
        given = {"east": actions[:, :2], "west": actions[:, [3, 2]]}
        observations, rewards, _, truncations, infos = agents.step(given)
        whole, *expected = envs.step(actions)
        assert_identical(observations["west"], whole[:, agents.observation_columns["west"]])
        assert_identical(
            [rewards["east"], truncations["west"], infos["east"]], [expected[0], *expected[2:]]
        )
    assert observations["west"] in agents.observation_space("west")
    names = np.array(envs.observation_names)[agents.observation_columns["west"]]
    assert "v_pu[684]" in names
    assert "v_pu[675]" not in names
    with pytest.raises(ValueError, match=r"east must have shape \(5, 2\)"):
        agents.step(given | {"east": actions})
    with pytest.raises(ValueError, match="PV611 must be in one zone, and is in 0"):
        gridgym.parallel_env(BOTH, zones=zones | {"west": ["PV652"]})


def absorb(observations):
    return np.repeat(-2 * (observations[:, :1] - 1), 4, axis=1)


@pytest.mark.parametrize("module", [gym.wrappers, gym.wrappers.vector], ids=["single", "vector"])
def test_a_wrapped_env_is_scored_in_its_own_units(module):
    wrappers = [
        lambda env: module.TransformObservation(
            env, lambda observation: 2 * observation, env.observation_space
        ),
        lambda env: module.TransformReward(env, lambda reward: 100 * reward),
    ]
    wrapped = gridgym.evaluate(lambda doubled: absorb(doubled / 2), BOTH, 5, wrappers=wrappers)
    pd.testing.assert_frame_equal(
        wrapped.episodes, gridgym.evaluate(absorb, BOTH, 5).episodes, rtol=1e-12
    )


@pytest.mark.parametrize(
    "entry_point", ["gridgym.envs.volt_var:VoltVarEnv", lambda **given: gym.make(IEEE13, **given)]
)
def test_a_users_own_id_is_evaluated(entry_point, monkeypatch):
    monkeypatch.setitem(
        gym.registry,
        "Mine-v0",
        gym.envs.registration.EnvSpec(
            "Mine-v0", entry_point, kwargs={"feeder": "ieee13", "randomization": "Both"}
        ),
    )
    mine = gridgym.compare(["zero", "oracle"], "Mine-v0", 3)
    assert mine.matrix("loss_kw").equals(
        gridgym.compare(["zero", "oracle"], BOTH, 3).matrix("loss_kw")
    )
    with pytest.raises(ValueError, match="not a gridgym env"):
        gridgym.evaluate("zero", "Pendulum-v1")


def test_set_reads_a_json_file(tmp_path):
    (tmp_path / "pv.json").write_text(json.dumps([{"bus": "675", "kw": 10}]), "utf-16")
    words = [
        "benchmark",
        "-n",
        "2",
        "-c",
        "zero",
        "--json",
        "--set",
        f"inverters=@{tmp_path / 'pv.json'}",
    ]
    (result,) = json.loads(CliRunner().invoke(app, words).stdout)["results"]
    assert result["arguments"]["inverters"] == [{"bus": "675", "kw": 10}]
    (tmp_path / "pv.json").write_text("[{")
    assert (
        "pv.json, the value of inverters, is not valid JSON"
        in CliRunner().invoke(app, words).stderr
    )


def test_pictures_show_each_kind_of_device():
    arguments = {"reward": WEIGHTS, **EVERYTHING}
    figure = plot_episode("zero", IEEE13, episode_days=2, step_minutes=60, **arguments)
    assert [axes.get_ylabel() for axes in figure.axes] == [
        *("Voltage, pu", "Injected kvar", "Curtailed kW", "State of charge"),
        *("Tap", "Capacitor steps", "Highest loading"),
    ]
    env = gym.make(IEEE13, render_mode="rgb_array", solar=np.ones(96), **arguments)
    for device in (4, 8, 9, 12):  # each moves a bar of its own
        env.reset()
        before = env.render()[230:, 750:]
        env.step(np.eye(14)[device] * (-1 if device == 12 else 1))
        assert (env.render()[230:, 750:] != before).any()
