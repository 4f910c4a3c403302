"""Small feeders, each of a kind that is easy to get wrong. The right values are plain OpenDSS's."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from plain_opendss import solve
from support import reference
from toy_feeder import BASES, NETWORK, SOURCE, dss, write  # noqa: F401

from gridgym import baselines
from gridgym.feeder.errors import FeederError

ID = "gridgym/VoltVar-v0"
CASES = Path(__file__).parents[1] / "cases" / "feeders"
FULL, DARK = np.ones(96), np.zeros(96)
AT_0_6 = {"load": 0.6 * FULL, "solar": FULL, "action": 0.5}  # 500 kW and 300 kvar
both_engines = pytest.mark.parametrize("backend", ["auto", "opendss"])


def make(case, backend, **arguments):
    path = CASES / f"{case}.dss"
    if "PVSystem" not in path.read_text():
        arguments = {"inverters": [{"bus": "b", "kw": 500}], "solar": DARK} | arguments
    env = gym.make(ID, feeder=path, backend=backend, **arguments)
    needs_opendss = case in ("gen_model3", "maxiter_lowered") or backend == "opendss"
    assert env.unwrapped.backend == ("opendss" if needs_opendss else "native")
    env.reset(seed=0)
    return env


def day(env, action=0.0):
    """Return each interval's info and solution."""
    actions = np.full(env.action_space.shape, action)
    return [(env.step(actions)[4], env.unwrapped.solution()) for _ in range(96)]


@both_engines
@pytest.mark.parametrize(
    ("case", "arguments", "right"),
    [
        ("solar_as_generator", {}, {"loss_kw": 18.86}),
        ("shape_actual_kw0", {}, {"load_kw": 1200}),
        ("shape_actual_loadmult", {}, {"load_kw": 1200}),
        ("shape_actual_kvar", {}, {"v_min_pu": 0.99455}),
        ("shape_zero_qmult", {}, {"v_min_pu": 0.98781}),
        ("pv_pct_pmpp", {"load": FULL, "solar": FULL}, {"loss_kw": 12.08}),
        ("split_phase_240", {"load": FULL}, {"load_kw": 3, "violations": 0}),
        ("open_delta", {}, {"violations": 0}),
        ("stiff_switch", {"load": FULL}, {"loss_kw": 17.94, "load_kw": 1500}),
        ("gen_model3", AT_0_6, {"v_min_pu": 1.01391, "load_kw": 900}),
        ("loadmodel_admittance", AT_0_6, {"v_min_pu": 1.00806}),
        ("positive_sequence", AT_0_6, {"loss_kw": 10.825}),
        ("load_open_phase", AT_0_6, {"b.1": 0.99633}),
        ("fuse_action", {"load": FULL}, {"v_min_pu": 0.96797}),
        ("maxiter_lowered", {"load": FULL}, {"v_min_pu": 1.0, "load_kw": 1500}),
        ("floating_switch", {"load": FULL}, {"load_kw": 100}),
    ],
)
def test_the_first_interval(case, arguments, right, backend):
    arguments = dict(arguments)
    action = arguments.pop("action", 0.0)
    env = make(case, backend, **arguments)
    got = env.step(np.full(env.action_space.shape, action))[4] | env.unwrapped.node_voltages()
    for key, value in right.items():
        tolerance = {"rel": 4e-4} if key.endswith("kw") else {"abs": 1e-5}
        assert got[key] == pytest.approx(value, **tolerance), key
    env.close()


@both_engines
def test_a_healthy_split_phase_service_is_in_band(backend):
    infos = [info for info, _ in day(make("split_phase_high_source", backend))]
    assert infos[0]["v_min_pu"] == pytest.approx(123.4 / 120, abs=5e-4)
    assert not any(info["violations"] for info in infos)


@both_engines
def test_storage_empties(backend):
    loss_kw = np.array([info["loss_kw"] for info, _ in day(make("storage_never_empties", backend))])
    assert loss_kw[:5].max() < 20 < 60 < loss_kw[8:].min()
    assert np.ptp(loss_kw[8:]) < 1e-3


@both_engines
def test_a_timed_capacitor_keeps_its_hours(backend):
    steps = [solution.capacitor_steps[0] for _, solution in day(make("timed_capacitor", backend))]
    ends_h = np.arange(1, 97) / 4
    assert steps == list((ends_h >= 8) & (ends_h < 19))


@both_engines
@pytest.mark.parametrize(
    ("case", "action", "kvar"),
    [("pv_kvar_limit", -1, -150), ("pv_kvar_limit", 1, 264), ("old_kvarlimit", 1, 264)],
)
def test_var_limits(case, action, kvar, backend):
    env = make(case, backend)
    env.step(np.array([action]))
    assert env.unwrapped.inverter_kvar() == pytest.approx({"roof": kvar})
    low, high = env.unwrapped.nominal_model.action_range(np.zeros(1))
    assert 600 * (high if action > 0 else low) == pytest.approx([kvar])


@both_engines
def test_an_inverter_with_no_panels_is_observed_and_controlled(backend):
    env = make("pv_zero_kw", backend)
    mpc = baselines.make("mpc", env.unwrapped.nominal_model)
    observation = env.reset()[0]
    for _ in range(50):
        observation = env.step(mpc(observation))[0]
        assert observation in env.observation_space


@both_engines
def test_the_droop_curtails_to_keep_its_vars(backend):
    env = make("droop_at_full_output", backend, local_control="ieee1547")
    info, noon = day(env)[48]
    der = pytest.importorskip("opender").DER_PV()
    der.der_file.QV_MODE_ENABLE = True
    der.update_der_input(v_pu=info["v_max_pu"], f=60, p_dc_pu=5000 * 0.85 / 4170)
    der.run()
    assert noon.inverter_kvar[0] < -900
    assert noon.inverter_kvar[0] / 4170 == pytest.approx(der.q_out_pu, abs=1e-4)
    assert noon.inverter_kw[0] / 4170 == pytest.approx(der.p_out_pu, abs=1e-4)


def test_controls_that_hunt_are_stopped_alike_in_both_engines():
    days = [day(make("hunting_at_base", backend, load=FULL)) for backend in ("auto", "opendss")]
    for (ours, native), (theirs, opendss) in zip(*days, strict=True):
        assert ours["converged"]
        assert (native.hunting, opendss.hunting) == (True, True)
        assert native.capacitor_steps == opendss.capacitor_steps
        assert ours == pytest.approx(theirs, rel=1e-4)


def test_a_shape_without_points_is_named():
    with pytest.raises(FeederError, match=r"LoadShape\.homes has no points.*npts"):
        make("shape_without_npts", "auto")


def test_an_ungrounded_bus_is_scored_between_phases(dss):
    env = make("open_delta", "auto", load=FULL, per_phase=True)
    dss((CASES / "open_delta.dss").read_text() + "Set Tolerance=1e-9\nSolve")
    dss.Circuit.SetActiveBus("b")
    assert env.unwrapped.observation_names[:3] == ("v_pu[b.1.2]", "v_pu[b.2.3]", "v_pu[b.3.1]")
    assert env.reset()[0][:3] == pytest.approx(abs(dss.Bus.VLL().view(complex)) / 4160, abs=1e-5)


SERVICES = """
New Transformer.s phases=1 windings=3 buses=[café.1 pole.1.0 pole.0.2] kvs=[7.2 .12 .12] xhl=2
New Line.drop phases=2 bus1=pole bus2=home length=0.01
New Load.home phases=1 bus1=home.1.2 kv=0.24 kw=5
New Transformer.d buses=[café mill] conns=[delta delta] kvs=[12.47 0.48] kvas=[500 500]
New Load.mill bus1=mill conn=delta kv=0.48 kw=50
New Transformer.c buses=[café pump.1.2.0] conns=[delta delta] kvs=[12.47 0.48] kvas=[500 500]
New Load.pump bus1=pump.1.2.0 conn=delta kv=0.48 kw=50
"""


@pytest.mark.parametrize("listed", ["", "0.208 0.48", "0.24 0.48", "0.12 0.48"])
def test_bases_come_from_the_ratings_where_the_file_cannot_or_does_not_give_them(listed, write):
    text = SOURCE + NETWORK + SERVICES + (BASES.replace("]", f" {listed}]") if listed else "")
    env = gym.make(ID, feeder=write(text), inverters=[{"bus": "home", "kw": 5}], load=FULL)
    info = env.reset()[1]
    assert len(env.unwrapped.nominal_model.feeder.buses) == 4
    assert 0.97 < info["v_min_pu"] < info["v_max_pu"] < 1.0


@pytest.mark.parametrize("controller", ["zero", "mpc"])
def test_a_four_wire_network_is_scored_from_phase_to_neutral(controller, dss):
    master = reference("feeders/csiro_n_4wire/Master.dss")
    dss("Set DefaultBaseFrequency=50")
    dss(f'Redirect "{master}"')
    customers = [dss.CktElement.BusNames()[0] for _ in dss.Loads]
    kw = 5.0 if controller == "mpc" else 1e-9
    env = gym.make(ID, feeder=master, inverters=[{"bus": bus, "kw": kw} for bus in customers])
    policy = baselines.make(controller, env.unwrapped.nominal_model)
    for index, bus in enumerate(customers):
        dss(f"New Generator.g{index} phases=1 bus1={bus} kv=0.24 kw=0 vminpu=0.5 vmaxpu=1.5")
    dss("CalcVoltageBases\nSet Tolerance=1e-9 MaxIterations=100 Mode=daily StepSize=15m Number=1")

    observation, ours, theirs = env.reset()[0], [], []
    for step in range(96):
        observation, *_, info = env.step(policy(observation))
        solution = env.unwrapped.solution()
        for generator, p, q in zip(
            dss.Generators, solution.inverter_kw, solution.inverter_kvar, strict=True
        ):
            generator.kW(p)
            generator.kvar(q)
        dss.Solution.DblHour(step // 2 / 2 + 0.25)  # each half-hourly point holds its half hour
        assert solve(dss)
        by_bus = []
        for bus in env.unwrapped.nominal_model.feeder.buses:
            dss.Circuit.SetActiveBus(bus)
            volts = dict(zip(dss.Bus.Nodes(), dss.Bus.Voltages().view(complex), strict=True))
            neutral = volts.pop(4)
            by_bus.append([abs(v - neutral) / (1e3 * dss.Bus.kVBase()) for v in volts.values()])
        assert info["v_min_pu"] == pytest.approx(min(map(min, by_bus)), abs=1e-5)
        assert info["v_max_pu"] == pytest.approx(max(map(max, by_bus)), abs=1e-5)
        ours.append(info["violations"])
        theirs.append(sum(min(v_pu) < 0.95 or max(v_pu) > 1.05 for v_pu in by_bus))
    print(f"{controller} leaves {sum(ours):g} violations.")
    assert ours == theirs
    assert controller == "mpc" or sum(ours) == 432
