"""With default arguments and no action, a feeder runs the day that plain OpenDSS runs."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from living_feeders import LivingFeeder, listed
from plain_opendss import assert_follows, run_day
from support import assert_engines_agree, assert_identical, random_actions
from toy_feeder import dss, write  # noqa: F401

from gridgym.feeder.errors import FeederError, FeederWarning

ID = "gridgym/VoltVar-v0"
both_engines = pytest.mark.parametrize("backend", ["native", "opendss"])
HOURS = np.arange(1, 97) / 4
BASE = f"""
New Circuit.c basekv=12.47 pu=1.02
New LoadShape.homes npts=96 minterval=15 mult={listed(0.6 - 0.35 * np.sin(HOURS * np.pi / 12))}
New LoadShape.sun npts=96 minterval=15 mult={listed(np.sin((HOURS - 6) * np.pi / 12).clip(0))}
New Line.main bus1=sourcebus bus2=b length=8 units=km r1=0.4 x1=0.5 r0=0.8 x0=1.4
New Load.a bus1=b kv=12.47 kw=1500 pf=0.9 daily=homes
{{}}
Set VoltageBases=[12.47 4.16]
CalcVoltageBases
"""
IDLE = {"inverters": [{"bus": "b", "kw": 1e-9, "kva": 100}]}
STORAGE = "New Storage.s bus1=b kv=12.47 kwrated=300 kva=350 kwhrated=20000 %stored=50"
PV = "New PVSystem.p bus1=b kv=12.47 pmpp=2500 kva=2700 daily=sun"
TIGHT = "varchangetolerance=1e-6 voltagechangetolerance=1e-7 activepchangetolerance=1e-6"


@pytest.mark.parametrize("backend", ["auto", "opendss"])
@pytest.mark.parametrize("first_seed", range(0, 24, 8))
def test_random_feeders(first_seed, backend, write, dss):
    steps = []
    for seed in range(first_seed, first_seed + 8):
        feeder = LivingFeeder(seed)
        env = gym.make(ID, feeder=write(feeder.text), backend=backend)
        assert env.unwrapped.backend == backend.replace("auto", "native")
        steps.append(assert_follows(env, run_day(dss, feeder.text, feeder.mode)))
        env.close()
    assert steps.count(96) >= 4, "a comparison stops where OpenDSS's controls hunt"


@pytest.mark.parametrize("local_control", [None, "ieee1547"])
@pytest.mark.parametrize("seed", range(6))
def test_the_engines_agree_under_actions_and_stop_hunting_alike(seed, local_control, write):
    arguments = {"randomization": "Both", "local_control": local_control}
    assert_engines_agree(feeder=write(LivingFeeder(seed).text), steps=48, scale=0.5, **arguments)


@pytest.mark.parametrize("local_control", [None, "ieee1547"])
@pytest.mark.parametrize("seed", range(4))
def test_a_row_is_the_single_env_whatever_its_neighbours_controls_do(seed, local_control, write):
    arguments = {"feeder": write(LivingFeeder(seed).text), "randomization": "Both"}
    arguments["local_control"] = local_control
    envs, env = gym.make_vec(ID, 11, **arguments), gym.make(ID, **arguments)
    envs.reset(seed=0)
    env.reset(seed=3)
    for actions in random_actions(envs, 96):
        assert_identical(envs.step(actions)[0][3], env.step(actions[3])[0])


OTHERS = {
    "Isource": "New Isource.i bus1=b amps=20 daily=sun",
    "Generator model 3": "New Generator.g bus1=b kw=400 model=3 vpu=1 maxkvar=90 minkvar=-90",
    "Generator model 7": "New Generator.g bus1=b kw=400 model=7 daily=sun",
    "Generator on fuel": "New Generator.g bus1=b kw=400 usefuel=yes fuelkwh=3000\n"
    "New EnergyMeter.m element=Line.main",
    "Generator by price": f"New PriceShape.p npts=96 minterval=15 price={listed(HOURS)}\n"
    "Set PriceCurve=p\nNew Generator.g bus1=b kw=400 dispmode=price dispvalue=14.1",
    "Generator by level": "Set DefaultDaily=homes LoadMult=0.9\n"
    "New Generator.g bus1=b kw=400 dispmode=loadlevel dispvalue=0.6",
    "GenDispatcher": "New Generator.g bus1=b kw=100\n"
    "New GenDispatcher.d element=Line.main kwlimit=700 kwband=20 kvarlimit=9000",
    "Storage by level": f"Set DefaultDaily=homes\n{STORAGE} dispmode=loadlevel "
    "dischargetrigger=0.8 chargetrigger=0.4",
    "Storage with a curve": "New XYCurve.e npts=2 xarray=[0 1] yarray=[0.9 0.97]\n"
    f"{STORAGE} effcurve=e %stored=90 state=discharging",
    "StorageController": f"{STORAGE}\nNew StorageController.k element=Line.main terminal=1 "
    "modedischarge=peakshave kwtarget=1200 modecharge=time timechargetrigger=3",
    "InvControl": f"{PV}\nNew XYCurve.vv npts=4 xarray=[0.5 0.98 1.06 1.5] "
    "yarray=[0.4 0.4 -0.4 -0.4]\n"
    f"New InvControl.i mode=voltvar vvc_curve1=vv deltaq_factor=0.4 {TIGHT}",
    "PVSystem limited": f"{PV} limitcurrent=yes vminpu=1.04",
    "IndMach012": "New IndMach012.m bus1=b kv=12.47 kw=300 kva=400 daily=homes",
    "CVRCurve": "New Load.c bus1=b kv=12.47 kw=900 model=4 vminpu=0.7 vmaxpu=1.3 cvrcurve=homes "
    "yearly=homes",
    "AutoTrans": "New AutoTrans.t windings=2 buses=[b c] kvs=[12.47 4.16] kvas=[900 900] xhx=4\n"
    "New Load.c bus1=c kv=4.16 kw=300 daily=homes",
}


@pytest.mark.parametrize("name", OTHERS)
def test_what_only_opendss_models_runs_there_with_its_clock_going(name, write, dss):
    text = BASE.format(OTHERS[name])
    env = gym.make(ID, feeder=write(text), **IDLE)
    assert env.unwrapped.backend == ("native" if name == "AutoTrans" else "opendss")
    for _ in range(2):  # the second day starts afresh
        assert (
            assert_follows(env, run_day(dss, text, "yearly" if "yearly" in text else "daily")) == 96
        )

    env.reset()
    for action in random_actions(env, 40):
        env.step(action)
    twin = copy.deepcopy(env)
    for action in random_actions(env, 40, seed=1):
        assert_identical(twin.step(action), env.step(action))


REGULATED = "New Transformer.t buses=[b c] kvs=[12.47 4.16] kvas=[900 900] xhl=4 {}\n" + (
    "New Load.c bus1=c kv=4.16 kw=500 conn=delta daily=homes\n"
    "New Load.d bus1=c.1.2 phases=1 kv=4.16 kw=200 conn=delta daily=sun\n"
    "New RegControl.r transformer=t band=1 {}"
)
NATIVE = {
    "hours": "New LoadShape.h npts=3 hour=[2 6 13] mult=[0.3 1 0.6]\nEdit Load.a daily=h",
    "stairs": "New LoadShape.h npts=3 hour=[2 6 13] mult=[0.3 1 0.6] interpolation=edge "
    "qmult=[1 0.5 0.2]\nEdit Load.a daily=h",
    "short cycle": "New LoadShape.h npts=5 minterval=15 mult=[0.3 1 0.6 0.2 0.5]\n"
    "Edit Load.a daily=h",
    "source in kV": "New LoadShape.v npts=2 minterval=15 mult=[7.1 7.4] useactual=yes\n"
    "Edit Vsource.source daily=v",
    "growth": "New GrowthShape.g npts=2 year=[1 3] mult=[1.1 1.02]\n"
    "Edit Load.a growth=g\nSet Year=5",
    "switch": "New Line.tie bus1=sourcebus bus2=b length=20\n"
    "New SwtControl.s switchedobj=Line.tie action=open",
    "floating bank": "New Capacitor.c bus1=b bus2=b.4.4.4 kv=12.47 kvar=300\n"
    "New CapControl.c capacitor=c element=Line.main type=kvar on=450 off=50",
    "delta regulator": REGULATED.format(
        "conns=[wye delta]", "winding=2 ptratio=35 vreg=119 r=2 x=4"
    ),
    "leading delta": REGULATED.format(
        "conns=[wye delta] leadlag=lead", "winding=2 ptratio=35 vreg=119 r=2 x=4 ptphase=2"
    ),
    "remote delta": REGULATED.format(
        "conns=[delta delta]", "winding=2 ptratio=35 vreg=119 bus=c.1.2"
    ),
    "tap on the primary": REGULATED.format("", "winding=2 tapwinding=1 ptratio=20 vreg=121"),
    "override elsewhere": "New Capacitor.c bus1=b kv=12.47 kvar=300\nMakeBusList\n"
    "New CapControl.c capacitor=c "
    "element=Line.main type=kvar on=9000 off=-9000 voltoverride=yes vbus=b vmin=118 vmax=121",
}


@pytest.mark.parametrize("name", NATIVE)
def test_rarer_settings_run_natively(name, write, dss):
    text = BASE.format(NATIVE[name])
    env = gym.make(ID, feeder=write(text), backend="native", **IDLE)
    assert assert_follows(env, run_day(dss, text)) == 96


@both_engines
def test_a_year_of_shapes_is_a_year_of_days(backend, write, dss):
    """Here only a generator has more than one day."""
    wind = listed(np.random.default_rng(0).random(3 * 96))
    text = BASE.format(
        f"New LoadShape.wind npts=288 minterval=15 mult={wind}\n"
        "New Generator.g bus1=b kw=900 yearly=wind"
    )
    env = gym.make(ID, feeder=write(text), backend=backend, **IDLE)
    assert len(env.unwrapped.nominal_model.days.pairs) == 3
    assert assert_follows(env, run_day(dss, text, "yearly", day=2), day=2) == 96


@both_engines
def test_shapes_at_other_steps_keep_their_energy(backend, write):
    extra = (
        "New LoadShape.fine npts=6 minterval=5 mult=[0.1 0.2 0.6 1 1 0.7]\nEdit Load.a daily=fine\n"
        "New LoadShape.coarse npts=2 interval=1 mult=[1 0]\n"
        "New Generator.g bus1=b kw=1500 kvar=0 daily=coarse"
    )
    env = gym.make(ID, feeder=write(BASE.format(extra)), backend=backend, **IDLE)
    env.reset()
    infos = [env.step(np.zeros(1))[4] for _ in range(8)]
    assert [info["load_kw"] for info in infos] == pytest.approx([450, 1350] * 4, rel=1e-4)
    assert min(info["v_min_pu"] for info in infos[:4]) > max(info["v_max_pu"] for info in infos[4:])


def test_a_file_that_asks_for_its_daily_run_gets_that(write):
    both = "New LoadShape.y npts=2 interval=24 mult=[0.1 0.2]\nEdit Load.a yearly=y"
    for ending, days in (("", 2), ("Solve mode=daily", 1)):
        env = gym.make(ID, feeder=write(BASE.format(both) + ending), **IDLE)
        assert len(env.unwrapped.nominal_model.days.pairs) == days


def test_listed_inverters_share_the_sun_of_the_files_plants(write):
    master = write(BASE.format(f"{PV} irradiance=0.8"))
    env = gym.make(ID, feeder=master, inverters=[{"bus": "b", "kw": 100}])
    shares = [env.reset()[0][-2], *(env.step(np.zeros(1))[0][-2] for _ in range(95))]
    assert shares == pytest.approx(0.8 * np.sin((HOURS - 6) * np.pi / 12).clip(0), abs=1e-4)


@pytest.mark.parametrize(
    ("backend", "setting"), [("native", ""), ("opendss", ""), ("opendss", "balanced=yes")]
)
@pytest.mark.parametrize(("state", "kwh"), [("discharging", 300 * 0.9), ("charging", -500 / 0.9)])
def test_storage_gives_and_takes_no_more_than_it_holds(state, kwh, backend, setting, write):
    """A stiff line makes the load on the source a meter of the battery."""
    text = BASE.format(
        f"Edit Line.main r1=1 x1=0\n{STORAGE} kwhrated=1000 %stored=50 %idlingkw=0 state={state} "
        f"{setting}\nEdit Load.a kw=0 kvar=0"
    )
    env = gym.make(ID, feeder=write(text), backend=backend, **IDLE)
    env.reset()
    line, amps = env.unwrapped.nominal_model.feeder.nodes, []
    here, there = (line.names.index(name) - 1 for name in ("b.1", "sourcebus.1"))
    for _ in range(12):
        env.step(np.zeros(1))
        volts = env.unwrapped.solution().v_pu * line.base_v[1:]
        amps.append(volts[here] * np.conj(volts[here] - volts[there]) / 8)
    assert 3 * np.sum(amps).real / 4e3 == pytest.approx(kwh, rel=1e-3)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (
            "New Fuse.f monitoredobj=Line.main ratedcurrent=10",
            "Fuse.f would open at the file's own",
        ),
        (
            "New LoadShape.s npts=2 interval=12 mult=[1 3]\nEdit Load.a daily=s\n"
            "New Recloser.r monitoredobj=Line.main phasetrip=120 groundtrip=120",
            "Recloser.r would open at hour 12.25",
        ),
        (f"{PV} %cutin=5", "PVSystem.p has its %CutIn below"),
        ("New Generator.g bus1=b\nOpen Generator.g 1 2", "Generator.g has some conductors open"),
        (
            "New LoadShape.s npts=2 hour=[5 1] mult=[1 1]\nEdit Load.a daily=s",
            "LoadShape.s.*rising",
        ),
    ],
)
def test_what_neither_engine_can_honour_is_refused_by_name(extra, cause, write):
    with pytest.raises(FeederError, match=cause):
        gym.make(ID, feeder=write(BASE.format(extra)), **IDLE)


def test_a_generator_that_is_switched_open_gives_nothing(write):
    opened, absent = (
        gym.make(ID, feeder=write(BASE.format(extra)), **IDLE).reset()[1]
        for extra in ("New Generator.g bus1=b kw=400\nOpen Generator.g 1", "")
    )
    assert opened == pytest.approx(absent)


def test_frozen_controls_include_protection(write):
    master = write(BASE.format("New Fuse.f monitoredobj=Line.main ratedcurrent=10"))
    assert gym.make(ID, feeder=master, controls="frozen", **IDLE).reset()[1]["converged"]


def test_a_duty_shape_is_no_part_of_the_day_unless_asked_for(write):
    master = write(BASE.format("New Load.d bus1=b kv=12.47 kw=100 duty=sun"))
    with pytest.warns(FeederWarning, match="Load.d has only a duty shape"):
        by_default = gym.make(ID, feeder=master, **IDLE).reset()[1]["load_kw"]
    asked = gym.make(ID, feeder=master, load="feeder", **IDLE).reset()[1]["load_kw"]
    assert by_default - asked == pytest.approx(100, rel=1e-4)
