"""`VoltVar-v0` on users' feeders: inverters, controls, load shapes and refusals."""

import copy
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from support import assert_engines_agree, assert_identical, random_actions, voltages
from toy_feeder import BASES, NETWORK, SOURCE, TOY, write  # noqa: F401

import gridgym
from gridgym.feeder.errors import FeederError, FeederWarning
from gridgym.feeder.powerflow.engine import Engine
from gridgym.feeder.powerflow.native import NativeEngine

ID = "gridgym/VoltVar-v0"
AT_CAFE = [{"bus": "café", "kw": 300}]
CONTROLLED = f"""{SOURCE}
New Transformer.reg buses=[head top] kvs=[12.47 12.47] kvas=[9000 9000] xhl=0.1
New RegControl.reg transformer=reg winding=2 vreg=123 band=1.5 ptratio=60 r=4 x=6 {{regulator}}
New Line.main bus1=top bus2=café length=6 r1=0.3 x1=0.6
New Load.shop bus1=café kv=12.47 kw=3000 kvar=1500
New Capacitor.bank bus1=café kv=12.47 kvar=900 {{capacitor}}
New CapControl.bank capacitor=bank element=Line.main type=kvar on=900 off=0
{BASES}"""


def with_elements(write, *elements, bases=BASES):
    return write(SOURCE + NETWORK + "\n".join(elements) + "\n" + bases)


def test_the_files_pv_systems_are_the_inverters(write):
    master = with_elements(
        write,
        "New PVSystem.roof bus1=café.2 phases=1 kv=7.2 pmpp=120 kva=100",
        "New PVSystem.farm bus1=café kv=12.47 conn=delta pmpp=400 kva=500",
        "New XYCurve.c npts=2 xarray=[0.5 1.5] yarray=[0 0]",
        "New InvControl.ic mode=voltvar vvc_curve1=c",
    )
    with pytest.warns(FeederWarning, match="InvControl.ic will be off"):
        envs = assert_engines_agree(feeder=master, solar=np.ones(96), steps=2)
    assert envs.action_names == ("roof", "farm")
    observation = envs.step(np.ones((1, 2)))[0][0]
    assert observation[1:3] == pytest.approx([100 / 120, 1])
    assert envs.inverter_kvar() == pytest.approx({"roof": 0, "farm": 300})


def test_beside_listed_inverters_they_follow_the_sun(write):
    master = with_elements(write, "New PVSystem.farm bus1=café kv=12.47 pmpp=500 kva=500")
    sunny = {"solar": np.full(96, 0.8), "load": np.ones(96)}
    beside = gym.make(ID, feeder=master, inverters=AT_CAFE, **sunny)
    merged = gym.make(
        ID, feeder=write(TOY, "b.dss"), inverters=[{"bus": "café", "kw": 800}], **sunny
    )
    assert beside.reset()[1] == pytest.approx(merged.reset()[1], rel=1e-4)


def test_connection_follows_from_the_bus(write):
    master = with_elements(
        write,
        "New Transformer.d buses=[café mill] conns=[delta delta] kvs=[12.47 0.48] kvas=[500 500]",
        "New Transformer.n buses=[café flat.1.2.3.4] conns=[delta wye] kvs=[12.47 0.48]",
        "New Reactor.earth phases=1 bus1=flat.4 r=5 x=0",
        "New Load.flat bus1=flat.1.4 phases=1 kv=0.277 kw=20",
        "New Transformer.s phases=1 windings=3 buses=[café.1 home.1.0 home.0.2] kvs=[7.2 .12 .12]",
        bases="Set VoltageBases=[12.47 0.48 0.208]\nCalcVoltageBases\n",
    )
    expected = {
        "CAFÉ": ((1, 0), (2, 0), (3, 0)),
        "café.3": ((3, 0),),
        "mill": ((1, 2), (2, 3), (3, 1)),
        "mill.1.3": ((1, 3),),
        "flat": ((1, 4), (2, 4), (3, 4)),
        "flat.2.4": ((2, 4),),
        "home": ((1, 2),),
    }
    inverters = [{"bus": bus, "kw": 10} for bus in expected]
    envs = assert_engines_agree(feeder=master, inverters=inverters, steps=3, per_phase=True)
    assert [plant.branches for plant in envs.nominal_model.feeder.inverters] == [*expected.values()]
    assert len(set(envs.action_names)) == len(expected)
    assert "v_pu[flat.4]" not in envs.observation_names
    with pytest.raises(FeederError, match="ungrounded"):
        gym.make(ID, feeder=master, inverters=[{"bus": "mill.1", "kw": 10}])


@pytest.mark.parametrize("name", ["a b", "a=b", "a;b!c", "x' bus1=y", "$a(1)"])
def test_names_from_the_file_stay_text_in_commands(name, write):
    master = with_elements(
        write,
        f'New "Line.{name}" bus1=café bus2="{name}" length=2',
        f'New "Load.{name}" bus1="{name}" kv=12.47 kw=500',
        f'New "Capacitor.{name}" bus1="{name}" kv=12.47 kvar=600',
    )
    inverters = [{"bus": name, "kw": 200}]
    envs = assert_engines_agree(feeder=master, inverters=inverters, randomization="Both", steps=2)
    assert list(envs.episode_parameters["capacitor_rating"]) == [name]


@pytest.mark.parametrize(
    "kinds",
    [
        {"regulator": "", "capacitor": ""},
        {"regulator": "reversible=yes revvreg=118", "capacitor": "numsteps=3"},
    ],
)
@pytest.mark.parametrize("backend", ["native", "opendss"])
def test_active_controls_move_and_are_restored_at_each_reset(kinds, backend, write):
    arguments = {"feeder": write(CONTROLLED.format(**kinds)), "randomization": "Both"}
    arguments["inverters"] = [{"bus": "café", "kw": 3500}]
    env = gym.make(ID, backend=backend, **arguments)

    def day(env, steps):
        results = [env.reset(seed=0)]
        for action in random_actions(env, steps):
            results.append((*env.step(action), env.unwrapped.node_voltages()["top.1"]))
        return results

    first = day(env, 96)
    assert np.ptp([step[-1] for step in first[1:]]) > 0.02
    for steps in (50, 30, 96):
        assert_identical(day(env, steps), first[: steps + 1])

    day(env, 20)
    twin = copy.deepcopy(env)
    for action in random_actions(env, 40, seed=1):
        assert_identical(twin.step(action), env.step(action))

    frozen = gym.make(ID, controls="frozen", **arguments)
    held = [step[-1] for step in day(frozen, 96)[1:]]
    assert frozen.unwrapped.backend == "native"
    assert np.ptp(held) < 0.01
    assert np.mean(held) > 1.025  # the tap that the file's own load calls for


@pytest.mark.parametrize(
    ("element", "name"),
    [
        (
            "New Storage.cell bus1=café kv=12.47 kwrated=100 state=discharging balanced=y",
            "Storage.cell",
        ),
        ("New Generator.g bus1=café kv=12.47 kw=100 model=7", "Generator.g"),
        ("New Isource.i bus1=café amps=5", "Isource.i"),
        ("Edit Vsource.source z1=[0.1 1] z2=[0.1 0.8] z0=[0.2 2]", "Vsource.source"),
        ("Set LongLineCorrection=yes", "LongLineCorrection"),
    ],
)
def test_what_native_does_not_cover_runs_on_opendss(element, name, write):
    arguments = {"feeder": with_elements(write, element), "inverters": AT_CAFE}
    env = gym.make(ID, load=np.ones(96), **arguments)
    assert env.unwrapped.backend == "opendss"
    assert env.reset()[1]["load_kw"] == pytest.approx(900, rel=1e-5)
    with pytest.raises(FeederError, match=name):
        gym.make(ID, backend="native", **arguments)


@pytest.mark.parametrize(
    ("field", "error", "cause"),
    [
        ("v_pu", 1.0001, "pu from OpenDSS at node café"),
        ("loss_kw", 1.1, "its loss is"),
        ("load_kw", 1.01, "its load is"),
    ],
)
def test_an_engine_that_errs_at_light_load_is_not_used(field, error, cause, write, monkeypatch):
    def solve(engine, inputs, nodes):
        solved = Engine.solve(engine, inputs, nodes)
        is_light = inputs[0, engine.problem.inputs["load"]].max() < 0.5
        return solved._replace(**{field: getattr(solved, field) * (error if is_light else 1)})

    monkeypatch.setattr(NativeEngine, "solve", solve)
    assert gym.make(ID, feeder=write(TOY), inverters=AT_CAFE).unwrapped.backend == "opendss"
    with pytest.raises(FeederError, match=f"at light load.*{cause}"):
        gym.make(ID, feeder=write(TOY), inverters=AT_CAFE, backend="native")


@pytest.mark.parametrize("backend", ["native", "opendss"])
def test_the_feeders_own_load_shapes(backend, write):
    master = with_elements(
        write,
        "New LoadShape.two npts=4 interval=12 mult=[0.2 0.4 0.6 0.8]",
        "New LoadShape.kw npts=2 interval=12 mult=[30 50] useactual=yes",
        "New Load.a bus1=café kv=12.47 kw=100 yearly=two",
        "New Load.b bus1=café kv=12.47 kw=1 daily=kw",
        "New Load.c bus1=café kv=12.47 kw=7 daily=two status=fixed",
    )
    env = gym.make(ID, feeder=master, inverters=AT_CAFE, load="feeder", backend=backend)
    for day, expected_kw in enumerate([(20 + 30, 40 + 50), (60 + 30, 80 + 50)]):
        env.reset(options={"day": day})
        load_kw = np.array([env.step(np.zeros(1))[4]["load_kw"] for _ in range(96)]) - 907
        assert [load_kw[:48].mean(), load_kw[48:].mean()] == pytest.approx(expected_kw, rel=1e-3)


@pytest.mark.parametrize("backend", ["native", "opendss"])
def test_load_scales_every_load_from_the_files_own_multiplier(backend, write):
    fixed = "New Load.fixed bus1=café kv=12.47 kw=100 status=fixed\nSet LoadMult=0.5"
    arguments = {"inverters": AT_CAFE, "load": np.full(96, 0.4), "backend": backend}
    env = gym.make(ID, feeder=with_elements(write, fixed), **arguments)
    assert env.reset()[1]["load_kw"] == pytest.approx(0.4 * (450 + 100), rel=1e-5)


def test_loads_that_cancel_or_vanish_keep_the_reward_finite_and_negative(write):
    master = with_elements(write, "New Load.export bus1=café kv=12.47 kw=-1000 kvar=0")
    env = gym.make(ID, feeder=master, inverters=AT_CAFE, load=np.tile([1.0, 0.0], 48))
    env.reset()
    assert all(-10 <= env.step(np.ones(1))[1] < 0 for _ in range(96))


def test_a_few_dead_loads_are_reported_and_left_out(write):
    master = with_elements(
        write,
        "New Load.second bus1=café kv=12.47 kw=10",
        "New Line.tie bus1=café bus2=spur switch=yes",
        "New Load.spur bus1=spur kv=12.47 kw=10",
        bases=BASES + "Open Line.tie 1\n",
    )
    with pytest.warns(FeederWarning, match="1 of 3 loads are dead.*Load.spur"):
        envs = assert_engines_agree(feeder=master, inverters=AT_CAFE, steps=2)
    assert envs.observation_names[0] == "v_pu[café]"
    assert len(envs.observation_names) == 3
    assert voltages(envs).min() < 1e-6
    with pytest.warns(FeederWarning), pytest.raises(FeederError, match="'spur' is dead"):
        gym.make(ID, feeder=master, inverters=[{"bus": "spur", "kw": 5}])


LOW_VOLTAGE = (
    "New Transformer.t phases=1 buses=[café.1 lv.1] kvs=[7.2 0.24] kvas=[50 50]\n"
    "New Load.lv bus1=lv.1 phases=1 kv=0.24 kw=5\n"
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SOURCE + NETWORK + LOW_VOLTAGE + BASES, r"'lv' is at 0.033 pu.*0.41\d"),
        (SOURCE + NETWORK + LOW_VOLTAGE + BASES.replace("]", " 0.48]"), "'lv' is at 0.86"),
        (TOY + "Open Line.main 1\n", "1 of 1 loads are dead"),
        (TOY + "Edit Vsource.source pu=0\n", "dead"),
        (TOY + "Disable Load.shop\n", "no enabled load"),
        (TOY + "Edit Load.shop kw=1e7 vminpu=0 vlowpu=0\n", "does not converge"),
        (SOURCE + NETWORK + "New PVSystem.p bus1=cafe kv=12.47\n" + BASES, "PVSystem.p.*'cafe'"),
    ],
)
def test_unusable_feeders_are_refused_with_the_cause(text, cause, write):
    with pytest.raises(FeederError, match=cause):
        gym.make(ID, feeder=write(text), inverters=AT_CAFE)


def test_a_feeder_and_its_inverters_are_required(write):
    with pytest.raises(TypeError, match="feeder must be the path"):
        gym.make(ID)
    with pytest.raises(FeederError, match=r"no PVSystem.*inverters="):
        gym.make(ID, feeder=write(TOY))


def test_plain_arguments_survive_json(write, tmp_path):
    (tmp_path / "pv.csv").write_text("0\n" * 24 + "0.5\n" * 48 + "0\n" * 24)
    arguments = {"feeder": str(write(TOY)), "inverters": AT_CAFE, "solar": str(tmp_path / "pv.csv")}
    env = gym.make(ID, randomization={"load_scale": [0.9, 1.1]}, **arguments)
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert json.loads(env.spec.to_json())["kwargs"]["inverters"] == AT_CAFE
    assert_identical(again.reset(seed=1), env.reset(seed=1))


@pytest.mark.parametrize("controls", ["active", "frozen"])
def test_every_baseline_runs(controls, write):
    master = write(CONTROLLED.format(regulator="", capacitor=""))
    arguments = {"inverters": [{"bus": "café", "kw": 3500}], "randomization": "Both"}
    results = gridgym.compare(
        None, ID, 16, feeder=master, controls=controls, v_max_pu=1.02, **arguments
    )
    cost = results.matrix("cost")[""]
    assert not results.matrix("failed").any(axis=None)
    assert max(cost["mpc"], cost["oracle"]) < cost["zero"] / 3
