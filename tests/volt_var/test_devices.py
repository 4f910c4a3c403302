"""Every group of devices as an action."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from living_feeders import LivingFeeder
from plain_opendss import Replay, gap_pu
from support import assert_engines_agree, random_actions, reference
from toy_feeder import TOY, dss, write  # noqa: F401

import gridgym
from gridgym.feeder.errors import FeederError, FeederWarning

ID, IEEE13 = "gridgym/VoltVar-v0", "gridgym/VoltVar-IEEE13-v0"
GROUPS = ["vars", "curtailment", "batteries", "taps", "capacitors"]
AT_675 = [{"bus": "675", "kw": 200, "kwh": 100, "efficiency": 0.9}]
both_engines = pytest.mark.parametrize("backend", ["native", "opendss"])
REPLAYED = {
    "ieee/123Bus/IEEE123Master.dss": (["48", "66", "83", "85"], GROUPS),
    "feeders/epri_j1/Master_withPV.dss": (["b4909", "b18941", "b4862"], GROUPS),
    "feeders/epri_ckt5/Master_ckt5.dss": (["28285", "63707", "8081"], [*GROUPS[:3], GROUPS[4]]),
}


@pytest.mark.parametrize("master", ["ieee123", *REPLAYED])
def test_random_actions_replayed_command_by_command(master, dss, tmp_path):
    """ckt5 has no regulator. Loads that jump have several solutions, so their limits are wide."""
    buses, groups = REPLAYED.get(master, REPLAYED["ieee/123Bus/IEEE123Master.dss"])
    if master != "ieee123":
        (tmp_path / "run.dss").write_text(
            f'Redirect "{reference(master)}"\nBatchEdit Load..* vminpu=0.7 vmaxpu=1.3\n'
        )
    env = gym.make(
        ID,
        feeder=master if master == "ieee123" else tmp_path / "run.dss",
        inverters=[{"bus": bus, "kw": 200} for bus in buses],
        batteries=[{"bus": buses[0], "kw": 150, "kwh": 200}],
        actions=groups,
        randomization="Both",
        backend="native",
    )
    env.reset(seed=1)
    replay, model = Replay(dss, env), env.unwrapped.nominal_model
    dss("Set ControlMode=Off")
    taps, steps = (
        np.copy(getattr(env.unwrapped.solution(), n)) for n in ("tap", "capacitor_steps")
    )
    most_taps = np.array(
        [(r.highest - r.lowest) / r.step / 2 for r in model.feeder.grid.regulators]
    )
    kwh, worst = 100.0, np.zeros(3)
    for step, action in enumerate(random_actions(env, 96).astype(float)):
        env.step(action)
        own = {group: action[columns] for group, columns in model.layout.driven.items()}
        sun = min(1, env.unwrapped.episode_parameters["solar_scale"] * model.days.solar[0, step])
        kw = 200 * sun * (1 - own["curtailment"].clip(0))
        kvar = (240 * own["vars"]).clip(-np.sqrt(240**2 - kw**2), np.sqrt(240**2 - kw**2))
        battery_kw = np.clip(150 * own["batteries"][0], -(200 - kwh) / 0.95 * 4, kwh * 0.95 * 4)
        kwh -= battery_kw / 4 * (1 / 0.95 if battery_kw > 0 else 0.95)
        taps = (taps + np.rint(own.get("taps", 0))).clip(-most_taps, most_taps)
        steps = (steps + np.rint(own["capacitors"])).clip(0, 1).astype(int)
        replay.place(taps, steps)
        theirs = replay.step(step, [*zip(kw, kvar, strict=True), (battery_kw, 0.0)])

        ours, amps = env.unwrapped.solution(), []
        for name in model.columns["current_a"]:
            dss.Circuit.SetActiveElement(name)
            amps.append(dss.CktElement.CurrentsMagAng()[::2][: dss.CktElement.NumPhases()].max())
        head_kva = -complex(*dss.Circuit.TotalPower())
        gaps = (
            gap_pu(env, theirs),
            (abs(ours.current_a - amps) / np.maximum(amps, 1.0)).max(),
            abs(complex(ours.head_kw, ours.head_kvar) / head_kva - 1),
        )
        worst = np.maximum(worst, gaps)
        assert ours.soc[0] == pytest.approx(kwh / 200, abs=1e-9)
    print("Within {:.0e} pu, {:.0e} of currents and {:.0e} of the head's power.".format(*worst))
    assert (worst < [1e-5, 1e-3, 1e-3]).all()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 6])
def test_energy_balances_in_batteries_and_in_the_network(seed, write):
    feeder, rng = LivingFeeder(seed), np.random.default_rng(seed)
    kinds = ("New Generator", "New Storage", "New PVSystem")
    text = "\n".join(line for line in feeder.text.splitlines() if not line.startswith(kinds))
    kw, kwh, efficiency, soc = rng.uniform([50, 20, 0.7, 0], [400, 600, 1, 1])
    arguments = {
        "feeder": write(text),
        "inverters": feeder.inverters,
        "batteries": [{"bus": "b1", "kw": kw, "kwh": kwh, "efficiency": efficiency, "soc": soc}],
        "actions": GROUPS[:4],
        "step_minutes": int(rng.choice([10, 15, 60])),
        "randomization": "Both",
    }
    envs = assert_engines_agree(rows=2, steps=12, **arguments)
    envs.reset(seed=seed)
    stored_kwh, step_h = np.full(2, soc * kwh), arguments["step_minutes"] / 60
    for actions in random_actions(envs, 24, seed):
        envs.step(actions)
        state = envs.solution()
        out_kw = state.battery_kw[:, 0]
        stored_kwh -= step_h * np.where(out_kw > 0, out_kw / efficiency, out_kw * efficiency)
        assert state.soc[:, 0] * kwh == pytest.approx(stored_kwh, abs=1e-6)
        assert ((state.soc >= 0) & (state.soc <= 1)).all()
        supplied_kw = state.head_kw + state.inverter_kw.sum(axis=1) + out_kw
        assert supplied_kw == pytest.approx(state.load_kw + state.loss_kw, rel=1e-5)


@both_engines
def test_zero_leaves_every_device_as_it_is(backend):
    plain = gym.make(IEEE13, backend=backend)
    every = gym.make(IEEE13, actions=GROUPS, batteries=AT_675, backend=backend)
    for env in (plain, every):
        env.reset(seed=0)
    for _ in range(60):
        assert every.step(np.zeros(14))[4] == pytest.approx(
            plain.step(np.zeros(4))[4], rel=1e-4, abs=1e-5
        )
    assert list(every.unwrapped.solution().tap) == [9, 7, 9]


@both_engines
def test_what_each_action_does(backend):
    env = gym.make(
        IEEE13,
        actions=GROUPS[::-1],
        batteries=AT_675,
        tap_steps=4,
        solar=np.ones(96),
        backend=backend,
    )
    names = env.unwrapped.action_names
    assert names[:7] == (
        *("capacitor[cap1]", "capacitor[cap2]", "tap[reg1]", "tap[reg2]", "tap[reg3]"),
        *("battery[675]", "curtail[PV675]"),
    )
    env.reset()
    wanted = {"capacitor[cap1]": -0.6, "capacitor[cap2]": -0.4, "tap[reg1]": 1, "tap[reg2]": -0.5}
    wanted |= {"battery[675]": 0.5, "curtail[PV675]": 0.25, "curtail[PV680]": -1, "PV675": 1}
    action = np.array([wanted.get(name, 0) for name in names])
    env.step(action)
    first = env.unwrapped.solution()
    env.step(action)
    second = env.unwrapped.solution()
    assert (list(first.capacitor_steps), list(first.tap), first.operations) == (
        [0, 1],
        [13, 5, 9],
        7,
    )
    assert (list(second.capacitor_steps), list(second.tap)) == ([0, 1], [16, 3, 9])
    assert first.curtailed_kw == pytest.approx([200, 0, 0, 0])
    assert first.inverter_kvar[0] == pytest.approx(np.sqrt(960**2 - 600**2))
    assert [*first.battery_kw, *second.battery_kw, *second.soc] == pytest.approx([100, 80, 0])


def test_a_control_is_off_on_what_the_agent_holds_and_acts_on_the_rest(write):
    master = write(
        TOY + "New Transformer.reg buses=[café far] kvs=[12.47 12.47] kvas=[900 900] xhl=1\n"
        "New RegControl.reg transformer=reg winding=2 vreg=121 band=1\n"
        "New Load.far bus1=far kv=12.47 kw=700 pf=0.7\n"
        "New Capacitor.c bus1=café kv=12.47 kvar=300\n"
        "New CapControl.c capacitor=c element=Line.main type=time on=8 off=19\n"
        "New Storage.s bus1=far kv=12.47 kwrated=50 kwhrated=900\n"
        "New StorageController.k element=Line.main kwtarget=100\n"
    )
    with pytest.warns(FeederWarning, match="StorageController.k will be off"):
        env = gym.make(
            ID, feeder=master, actions=["taps", "batteries"], observations=["tap", "soc"]
        )
    assert (env.unwrapped.backend, env.unwrapped.action_names) == (
        "native",
        ("tap[reg]", "battery[s]"),
    )
    observations, steps = [env.reset()[0]], set()
    for _ in range(96):
        observations.append(env.step(np.zeros(2))[0])
        steps |= set(env.unwrapped.solution().capacitor_steps)
    assert not np.ptp(observations, axis=0).any()
    assert steps == {0, 1}


def test_a_statcom_has_vars_and_no_power():
    env = gym.make(IEEE13, inverters=[{"bus": "675", "kw": 0, "kva": 300}], solar=np.ones(96))
    env.reset()
    env.step(np.array([-1.0]))
    assert (env.unwrapped.solution().inverter_kw, env.unwrapped.inverter_kvar()) == (
        0,
        {"PV675": -300},
    )


def test_pv_by_share_sits_on_the_customers_phases_and_grows_with_the_share():
    def plants(share, seed=0):
        inverters = {"share": share, "kw_per_load_kw": 1.5, "seed": seed}
        model = gym.make(ID, feeder="ieee123", inverters=inverters).unwrapped.nominal_model
        return {plant.bus: plant for plant in model.feeder.inverters}

    some, more, everywhere = plants(0.2), plants(0.4), plants(1)
    assert (len(some), len(everywhere)) == (17, 85)
    assert some.keys() < more.keys()
    assert some.keys() != plants(0.2, seed=1).keys()
    assert sum(plant.kw for plant in everywhere.values()) == pytest.approx(1.5 * 3490)
    assert (everywhere["1"].branches, everywhere["1"].kw) == (((1, 0),), pytest.approx(60))


@both_engines
def test_days_are_strung_together_within_their_split(backend):
    load = np.linspace(0.3, 0.9, 7)[:, None] * np.ones(96)
    arguments = {"load": load, "split": "train", "step_minutes": 120, "episode_days": 3}
    env = gym.make(IEEE13, actions=["batteries"], batteries=AT_675, backend=backend, **arguments)
    env.reset(options={"day": 1})
    results = [env.step(np.array([0.002])) for _ in range(36)]
    assert [truncated for *_, truncated, _ in results] == [False] * 35 + [True]
    load_kw = np.array([info["load_kw"] for *_, info in results[::12]])
    assert load_kw / load_kw[0] == pytest.approx(load[[1, 3, 4], 0] / load[1, 0], rel=0.02)
    assert [result[0][-1] for result in results[10:13]] == pytest.approx([11 / 12, 0, 1 / 12])
    assert env.unwrapped.solution().soc == pytest.approx([(50 - 72 * 0.4 / 0.9) / 100])


def test_shapes_go_to_loads_and_inverters_by_name():
    hours = pd.date_range("2021-06-01", periods=24, freq="h")
    sun = np.sin((np.arange(24) - 5.5) * np.pi / 12).clip(0)
    solar = {"values": pd.DataFrame({"pv680": sun, "default": sun / 2}, hours), "base": 1}
    load = {"values": pd.DataFrame({"611c": 0 * sun, "default": 0.5 + 0 * sun}, hours), "base": 1}
    env = gym.make(IEEE13, solar=solar, load=load, observations=["pv_share", "bus_load_kw"])
    env.reset()
    for _ in range(48):
        seen = dict(zip(env.unwrapped.observation_names, env.step(np.zeros(4))[0], strict=True))
    assert (
        seen["pv_share[PV680]"]
        == pytest.approx(2 * seen["pv_share[PV675]"])
        == sun[12].astype("f4")
    )
    assert (seen["bus_load_kw[611]"], seen["bus_load_kw[652]"]) == (0, pytest.approx(64))
    for columns, cause in (
        (["PV68"], "Did you mean 'PV680'"),
        (["PV680"], "'PV675' has no column"),
    ):
        with pytest.raises(ValueError, match=cause):
            gym.make(IEEE13, solar=pd.DataFrame(dict.fromkeys([*columns, "PV611"], sun), hours))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"actions": ["tap"]}, "Did you mean 'taps'"),
        ({"actions": "taps"}, "actions must be a list"),
        ({"actions": ["batteries"]}, "no Storage. List some batteries"),
        ({"batteries": [{"bus": "999", "kw": 1, "kwh": 1}]}, "Unknown bus '999'"),
        ({"batteries": [{"bus": "675", "kw": 1}]}, "kwh of the battery at 675"),
        ({"batteries": [AT_675[0] | {"soc": 50}]}, "soc of the battery at 675 must be at most 1"),
        ({"batteries": [AT_675[0] | {"efficiency": 95}]}, "efficiency of the battery at 675"),
        ({"inverters": [{"bus": "675", "kw": 0}]}, "kw of the inverter at 675 must be above 0"),
        ({"inverters": {"share": 30}}, "share of inverters must be at most 1"),
        ({"step_minutes": 7}, "step_minutes must divide"),
        ({"episode_days": 0}, "episode_days must be at least 1"),
    ],
)
def test_bad_devices_are_named(arguments, cause):
    with pytest.raises((ValueError, TypeError, FeederError), match=cause):
        gym.make(IEEE13, **arguments)


def test_baselines_leave_other_devices_at_zero_and_the_table_says_so():
    table = gridgym.compare(None, "VoltVar-IEEE13-Both-v0", 4, actions=GROUPS, batteries=AT_675)
    plain = gridgym.compare(None, "VoltVar-IEEE13-Both-v0", 4)
    assert table.matrix("loss_kw").to_numpy() == pytest.approx(
        plain.matrix("loss_kw").to_numpy(), rel=1e-3
    )
    note = "Left at 0 by zero, droop, mpc, oracle: curtailment, batteries, taps, capacitors."
    assert note in table.to_markdown()
    assert list(gridgym.compare(None, IEEE13, actions=["taps"]).matrix().index) == ["zero", "droop"]


@pytest.mark.parametrize("clock", [{"step_minutes": 60}, {"step_minutes": 30, "episode_days": 2}])
def test_baselines_plan_on_any_clock_and_with_few_sensors(clock):
    results = gridgym.compare(
        None, "VoltVar-IEEE13-Both-v0", 6, sensors=["675", "611", "634"], **clock
    )
    cost = results.matrix("cost")[""]
    assert cost["oracle"] <= cost["mpc"] < cost["zero"] / 10
