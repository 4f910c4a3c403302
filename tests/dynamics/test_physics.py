"""The simulator against closed forms and SciPy, and what must hold for every model."""

import numpy as np
import pandas as pd
import pytest
from dynamics.cases import (
    EXCITERS,
    FAULT,
    GENROU,
    GENSAL,
    GOVERNORS,
    RAW,
    controls,
    edited,
    four_alike,
    stabiliser,
    write,
)
from scipy import integrate, signal

from gridgym.dynamics import bundled_files, simulate, swing_modes
from gridgym.dynamics.case import read_case
from gridgym.dynamics.diagram import blocks
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.models import catalogue
from gridgym.dynamics.plant import Plant
from gridgym.dynamics.system import System

TWO_AREA = bundled_files("two_area")
SMIB = """0, 100, 33, 0, 0, 50


1, 'A', 20, 2
2, 'B', 20, 3
0
0
0
1, 1, 90, 0, 999, -999, 1, 0, 200, 0, 0.6
2, 1, 0, 0, 999, -999, 1, 0, 100, 0, 0
0
1, 2, 1, 0, 0.6
1, 2, 2, 0, 0.6
0
Q"""
CLASSICAL = "1 'GENCLS' 1 2 1.5 /\n2 'GENCLS' 1 0 0 /"


def test_the_models():
    assert set(catalogue()) == {"GENCLS", "GENROU", "GENSAL", "IEEEST", *EXCITERS, *GOVERNORS}


def test_a_classical_machine_follows_scipy(tmp_path):
    events = [
        {"kind": "fault", "at_s": 0.21, "bus": 1, "duration_s": 0.073},
        {"kind": "line_trip", "at_s": 0.283, "buses": [2, 1], "circuit": "2"},
    ]
    files = write(tmp_path, SMIB, CLASSICAL)
    ours = simulate(*files, events, 3, 0.01)
    terminal = np.exp(1j * np.arcsin(0.9 * 0.3))
    emf = terminal + (terminal - 1)  # the machine and the two lines both have 0.3 pu

    def rates(_, x, reactance):
        surplus = 0.9 - abs(emf) * np.sin(x[0]) / reactance - 3 * x[1]
        return [100 * np.pi * x[1], surplus / 8]

    x = [np.angle(emf), 0.0]
    for span, reactance in (((0.21, 0.283), 0.6 + 0.09 / 1e-4), ((0.283, 3), 0.9)):
        exact = integrate.solve_ivp(
            rates, span, x, args=(reactance,), rtol=1e-10, atol=1e-12, dense_output=True
        )
        x = exact.y[:, -1]
    np.testing.assert_allclose(
        ours["angle_rad[1_1]"][0.29:], exact.sol(ours[0.29:].index)[0], atol=5e-5
    )
    assert (ours["speed_pu[2_1]"] == 1).all()

    mode = swing_modes(*files).iloc[0]
    natural_rad_s = np.sqrt(100 * np.pi * emf.real / 0.6 / 8)
    assert mode["damping_ratio"] == pytest.approx(3 / 16 / natural_rad_s, rel=1e-4)
    assert mode["frequency_hz"] == pytest.approx(natural_rad_s / (2 * np.pi), rel=1e-3)


@pytest.mark.parametrize("case", ["two_area", "ieee39"])
def test_a_bundled_case_stays_at_rest(case):
    run = simulate(*bundled_files(case), [], 20, 0.5)
    print(f"{case} moves by {abs(run - run.iloc[0]).max(axis=None):.1e}")
    assert abs(run - run.iloc[0]).max(axis=None) < 1e-8


@pytest.mark.parametrize("seed", range(6))
def test_any_mixture_of_models_rests_and_does_not_depend_on_dt(seed, tmp_path):
    rng, dyr = np.random.default_rng(seed), ""
    for bus, exciter, governor in zip(
        range(1, 5), *(rng.permutation([*m]) for m in (EXCITERS, GOVERNORS)), strict=False
    ):
        records = [(GENROU, GENSAL)[rng.integers(2)], *controls(exciter, governor)]
        dyr += "".join(f"{bus} {record} /\n" for record in (*records, stabiliser(seed + 1, 0.01)))
    files = write(tmp_path, dyr=dyr)
    rest = simulate(*files, [], 5, 1)
    assert abs(rest - rest.iloc[0]).max(axis=None) < 1e-8
    np.testing.assert_allclose(
        rest.filter(like="v_pu").iloc[0], read_case(*files).flow.v_pu, atol=1e-7
    )
    coarse, fine = (simulate(*files, [FAULT], 3, dt_s) for dt_s in (0.5, 0.002))
    np.testing.assert_allclose(coarse, fine.iloc[::250], atol=3e-3)


@pytest.mark.parametrize("governor", ["TGOV1", "IEEEG1", "IEESGO", "GAST", "HYGOV"])
def test_a_governor_settles_on_its_droop(governor, tmp_path):
    raw = edited(SMIB, "2, 1, 0, 0, 999, -999, 1, 0, 100, 0, 0\n", "").replace("20, 3", "20, 1")
    raw = edited(edited(raw, "20, 2", "20, 3"), "1\n0\n0", "1\n0\n1, 1, 1, 1, 1, 90\n0")
    dyr = f"1 'GENCLS' 1 5 0 /\n1 '{governor}' 1 {GOVERNORS[governor]} /"
    step = {"kind": "load_step", "at_s": 0, "bus": 1, "conductance_pu": 0.05}
    end = simulate(*write(tmp_path, raw, dyr), [step], 300, 300).iloc[-1]
    added_pu = (0.95 * end["v_pu[1]"] ** 2 - 0.9) / 2  # on the machine's base
    gate_pu = (0.45 + added_pu) / 1.1 + 0.08
    stiffness = {"TGOV1": 20.1, "GAST": 20.1, "HYGOV": 22 + 0.3 * gate_pu}.get(governor, 20)
    assert 1 - end["speed_pu[1_1]"] == pytest.approx(added_pu / stiffness, rel=1e-3)


def response(draw, steps, dt_s=0.01):
    """Run a block beside the two-area case, with its input at each of `steps` in turn."""
    system = System(read_case(*TWO_AREA))
    given = system.diagram.setting()
    plant = Plant(system, [given], [draw(given)])
    rows, outputs = plant.at_rest(system.case.flow), []
    move = plant.mover(rows)
    for step, value in enumerate(steps, 1):
        rows.registers[0, plant.inputs], rows.until_s[:] = value, step * dt_s
        move(False)
        outputs.append(rows.registers[0, plant.outputs[0], 0])
    return np.array(outputs)


def test_linear_blocks_follow_scipy():
    def draw(x):
        filtered = blocks.transfer(x, (1, 0.3, 0.02), (1, 0.5, 0.06, 0.004, 0))
        return blocks.washout(blocks.lead_lag(blocks.lag(filtered, 0.2), 0.5, 0.1), 2, 1.5)

    above = np.polymul(np.polymul([0.02, 0.3, 1], [0.5, 1]), [2, 0])
    below = np.polymul(np.polymul([0.004, 0.06, 0.5, 1], [0.2, 1]), np.polymul([0.1, 1], [1.5, 1]))
    _, exact = signal.step((above, below), T=0.01 * np.arange(201))
    np.testing.assert_allclose(response(draw, np.ones(200)), exact[1:], atol=1e-5)


def test_a_limited_lag_does_not_wind_up():
    ours = response(lambda x: blocks.lag(x, 0.5, Limits(-1, 1)), [5] * 100 + [0] * 100)
    assert ours[99] == 1
    np.testing.assert_allclose(ours[100:], np.exp(-0.01 * np.arange(1, 101) / 0.5), atol=1e-8)


def test_an_algebraic_loop_is_the_limit_of_a_short_lag(tmp_path):
    def run(ta):
        dyr = four_alike(GENROU, f"'EXST1' 1 0 0.2 -0.2 1 10 100 {ta} 6 -5 0.04 0.02 1")
        return simulate(*write(tmp_path, dyr=dyr), [FAULT], 2)

    gaps = [abs(run(ta) - run(0)).max(axis=None) for ta in (0.01, 0.001)]
    assert gaps[1] < 0.15 * gaps[0] < 0.01


@pytest.mark.parametrize(("model", "scales"), [("IEEEX1", False), ("EXDC2", True)])
def test_a_ceiling_sags_with_the_voltage_only_where_the_terminals_feed_it(model, scales, tmp_path):
    dyr = four_alike(GENROU, f"'{model}' 1 0 400 0 0 0 5 -5 1 0.1 0 1 0 0 0 0 0")
    system = System(read_case(*write(tmp_path, dyr=dyr)))
    plant = Plant(system, (), [system.units[0].field, system.units[0].v_pu])
    rows = plant.at_rest(system.case.flow, 1)
    rows.switchings[:], rows.until_s[:] = plant.fault(4), 1.0
    plant.mover(rows)(False)
    field, v_pu = rows.registers[0, plant.outputs, 0]
    assert field == pytest.approx(5 * v_pu if scales else 5, rel=0.05)


def test_two_machines_on_a_bus_move_as_one_of_their_sum(tmp_path):
    whole = next(line for line in RAW.splitlines() if line.startswith("3, '1', 719"))
    parts = [
        f"3, '{id}', {719.083 * k}, {176 * k}, 999, -999, 1.03, 0, {900 * k}, 0.0025"
        for id, k in (("1", 0.25), ("b", 0.75))
    ]
    records = [GENROU, *controls("SEXS", "TGOV1")]
    one = simulate(*write(tmp_path, dyr=four_alike(*records)), [FAULT], 2)
    dyr = four_alike(*records) + "".join(f"3 {r.replace(' 1 ', ' B ', 1)} /\n" for r in records)
    two = simulate(*write(tmp_path, edited(RAW, whole, "\n".join(parts)), dyr), [FAULT], 2)
    pd.testing.assert_frame_equal(two[one.columns], one, atol=1e-7)
    np.testing.assert_allclose(two["angle_rad[3_B]"], one["angle_rad[3_1]"], atol=1e-7)


def test_a_phase_shifter_only_turns_the_machine_behind_it(tmp_path):
    plain = simulate(*TWO_AREA, [FAULT], 2)
    raw = edited(edited(RAW, "1, 0, 0, 0, 0, 0\n", "1, 0, 30, 0, 0, 0\n"), "27.0698", "57")
    shifted = simulate(*write(tmp_path, raw), [FAULT], 2)
    shifted["angle_rad[1_1]"] -= np.radians(30)
    pd.testing.assert_frame_equal(shifted, plain, atol=1e-7)


def test_a_step_up_in_the_generators_record_adds_to_its_reactance(tmp_path):
    split = edited(SMIB, "200, 0, 0.6", "200, 0, 0.4, 0, 0.2")
    runs = [
        simulate(*write(tmp_path, raw, CLASSICAL), [FAULT | {"bus": 1}], 1) for raw in (SMIB, split)
    ]
    pd.testing.assert_frame_equal(*runs, atol=1e-9)


def test_a_bus_that_is_cut_off_is_dead_and_a_tripped_rotor_stands_still():
    events = [
        {"kind": "generator_trip", "at_s": 0.1, "bus": 1},
        {"kind": "line_trip", "at_s": 0.2, "buses": [1, 5]},
    ]
    end = simulate(*TWO_AREA, events, 1).iloc[-1]
    assert end["v_pu[1]"] < 1e-3
    assert end["speed_pu[1_1]"] == pytest.approx(1, abs=1e-9)
    assert 0.95 < end["speed_pu[2_1]"] < 0.995


def test_the_table():
    run = simulate(*TWO_AREA, [FAULT], duration_s=1, dt_s=0.1)
    np.testing.assert_allclose(run.index, np.linspace(0, 1, 11))
    assert list(run.columns[[0, 4, 8]]) == ["angle_rad[1_1]", "speed_pu[1_1]", "v_pu[1]"]
    assert (run["v_pu[8]"].iloc[1:4] < 0.01).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (FAULT | {"kind": "falt"}, r"events\[1\]: Unknown kind 'falt'. Did you mean 'fault'"),
        (FAULT | {"bus": 99}, "no bus 99"),
        (FAULT | {"at_s": -1}, "at_s must be at least 0"),
        (FAULT | {"duration": 1}, "Did you mean 'duration_s'"),
        ({"kind": "load_step", "at_s": 1, "bus": 7}, "needs conductance_pu"),
        ({"kind": "line_trip", "at_s": 1, "buses": [7, 8]}, "Give its circuit: 1, 2"),
        ({"kind": "line_trip", "at_s": 1, "buses": [7, 9]}, "no branch between"),
        ({"kind": "generator_trip", "at_s": 1, "bus": 7}, "no generator at bus 7"),
        ({"kind": "generator_trip", "at_s": 1, "bus": 1, "id": 2}, "Unknown id"),
        ({"kind": "generator_trip", "at_s": 1, "bus": 2}, "trips the same"),
    ],
)
def test_a_bad_event_is_named(event, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(*TWO_AREA, [{"kind": "generator_trip", "at_s": 2, "bus": 2}, event])
