"""The simulator against PSS/E's own output and against ANDES. `-rP` prints the differences."""

import re

import numpy as np
import pandas as pd
import pytest
from dynamics.cases import as_andes_reads_it
from support import reference

from gridgym.dynamics import bundled_files, simulate, swing_modes
from gridgym.dynamics.case import read_case
from gridgym.dynamics.plant import Plant
from gridgym.dynamics.system import System

ANGLE, V, SPEED = "angle_rad[102_1]", "v_pu[102]", "speed_pu[102_1]"
PSSE_RUNS = [
    ("GENROU", "ThreeBus_GENROU", "TEST_GENROU", {1: ANGLE}),
    ("GENROU", "ThreeBus_GENROU_HIGH_SAT", "TEST_GENROU_HIGH_SAT", {1: ANGLE}),
    ("GENROU", "ThreeBus_GENROU_NO_SAT", "TEST_GENROU_NO_SAT", {1: ANGLE}),
    ("GENSAL", "ThreeBus_GENSAL", "TEST_GENSAL", {1: ANGLE}),
    ("TGOV1", "ThreeBus_TGOV1", "TEST_TGOV1", {1: ANGLE}),
    ("GAST", "ThreeBus_GAST", "GAST_TEST", {1: ANGLE}),
    ("HYGOV", "ThreeBus_HYGOV", "HYGOV_RESULTS", {1: V, 2: ANGLE, 3: SPEED}),
    ("SEXS", "ThreeBus_SEXS", "SEXS_RESULTS", {1: V}),
    ("SEXS", "ThreeBus_SEXS_noTE", "SEXS_RESULTS_NoTE", {1: V}),
    ("IEEEST", "ThreeBus_IEEEST", "IEEEST_SEXS_RESULTS_NOFILT", {2: V}),
    ("IEEEST", "ThreeBus_IEEEST_with_filter", "IEEEST_SEXS_RESULTS_FILT", {2: V}),
    (
        "EXST1",
        "TVC_System",
        "results_PSSe",
        {k: f"v_pu[{k}]" for k in (1, 2, 3, 4)} | {5: "speed_pu[2_1]"},
    ),
]
# Two of the runs have an ESAC1A. With its KC = KD = 0 and no saturation, that is this IEEEX1.
AS_IEEEX1 = "'IEEEX1' 1 0.01 200 0.05 0.1 0 7 -7 1 1.333 0.02 0.8 0 0 0 0 0 /"
HIGH_GAIN = pytest.mark.xfail(
    reason="A gap in the speed or the voltage is multiplied by a hundred or more.",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.parametrize(("folder", "dyr", "results", "columns"), PSSE_RUNS)
def test_a_model_follows_psse(folder, dyr, results, columns, tmp_path):
    folder = reference(f"dynamics/psse/{folder}")
    text = re.sub(r"'ESAC1A'[^/]*/", AS_IEEEX1, (folder / f"{dyr}.dyr").read_text())
    (tmp_path / "case.dyr").write_text(text)
    line = {"buses": [1, 4], "circuit": 1} if folder.name == "EXST1" else {"buses": [101, 102]}
    events = [{"kind": "line_trip", "at_s": 1, **line}]
    ours = simulate(next(folder.glob("*.raw")), tmp_path / "case.dyr", events, 20, 0.05)

    theirs = np.loadtxt(folder / f"{results}.csv", delimiter=",")
    rows = abs(theirs[:, :1] - ours.index.to_numpy()).argmin(axis=0)  # the first, at the switching
    for column, name in columns.items():
        is_angle = name == ANGLE
        values = np.degrees(ours[name]) if is_angle else ours[name] - name.startswith("speed")
        gap = abs(values - theirs[rows, column]).max()
        print(f"{dyr} {name}: {gap:.1e} {'degrees' if is_angle else 'pu'}")
        assert gap < (0.2 if is_angle else 0.002)


@pytest.mark.parametrize(
    ("folder", "dyr", "results", "column"),
    [
        ("SEXS", "ThreeBus_SEXS", "SEXS_RESULTS", 6),
        ("SEXS", "ThreeBus_SEXS_noTE", "SEXS_RESULTS_NoTE", 6),
        ("IEEEST", "ThreeBus_IEEEST_with_filter", "IEEEST_SEXS_RESULTS_FILT", 1),
        pytest.param("IEEEST", "ThreeBus_IEEEST", "IEEEST_SEXS_RESULTS_NOFILT", 1, marks=HIGH_GAIN),
        pytest.param("EXST1", "TVC_System", "results_PSSe", 6, marks=HIGH_GAIN),
    ],
)
def test_a_field_voltage_follows_psse(folder, dyr, results, column):
    folder = reference(f"dynamics/psse/{folder}")
    system = System(read_case(next(folder.glob("*.raw")), folder / f"{dyr}.dyr"))
    plant = Plant(system, (), [system.units[1].field])
    rows, ours = plant.at_rest(system.case.flow, 1), []
    rows.switchings[:] = plant.branch_trip(0)
    rows.switchings["from_s"], times_s = 1.0, 0.05 * np.arange(401)
    move = plant.mover(rows)
    for time_s in times_s:
        rows.until_s[:] = time_s
        move(False)
        ours.append(rows.registers[0, plant.outputs[0], 0])
    theirs = np.loadtxt(folder / f"{results}.csv", delimiter=",")
    theirs = theirs[abs(theirs[:, :1] - times_s).argmin(axis=0), column]
    gap = abs(ours - theirs)
    print(f"{dyr} field: {gap.max():.1e} pu, of a range of {np.ptp(theirs):.2f}")
    if gap.max() > 0.02 * np.ptp(theirs) + 0.002:  # not an assert, so no xfail excuses it
        pytest.fail("The field voltage has another shape.")
    assert gap.max() < 0.002


@pytest.mark.parametrize(
    ("case", "run", "event"),
    [
        ("two_area", "fault", {"kind": "fault", "bus": 8, "duration_s": 0.1}),
        ("two_area", "freq", {"kind": "load_step", "bus": 7, "conductance_pu": 1.0}),
        ("ieee39", "fault", {"kind": "fault", "bus": 16, "duration_s": 0.1}),
        ("ieee39", "freq", {"kind": "generator_trip", "bus": 32}),
    ],
)
def test_a_bundled_case_follows_andes(case, run, event, tmp_path, request):
    theirs = pd.read_csv(reference(f"dynamics/{case}/{run}.csv"))
    ours = simulate(
        *as_andes_reads_it(*bundled_files(case), tmp_path), [event | {"at_s": 0.5}], 10, 1 / 30
    )

    def gap(prefix, quantity):
        names = [name for name in theirs if name.startswith(prefix)]
        own = [f"{quantity}[{name.removeprefix(prefix)}]" for name in names]
        return ours[own].to_numpy() - theirs[names].to_numpy()

    angles_deg, v_pu = np.degrees(gap("delta_", "angle_rad")), abs(gap("v_", "v_pu")).max()
    between_deg, in_frame_deg = np.ptp(angles_deg, axis=1).max(), abs(angles_deg).max()
    speed = abs(gap("omega_", "speed_pu")).max() / abs(theirs.filter(like="omega") - 1).max(
        axis=None
    )
    print(f"{case} {run}: {between_deg:.3f}° between rotors, {in_frame_deg:.3f}° in the frame")
    print(f"{speed:.3%} of the speed's swing, {v_pu:.1e} pu")
    assert between_deg < 0.5
    assert speed < 0.02
    assert v_pu < 0.002
    if (case, run) == ("ieee39", "fault"):  # test_andes.py repeats it with a shorter step
        reason = "ANDES's step lets two fields rise faster than they can, and every rotor drifts."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert in_frame_deg < 0.5


@pytest.mark.parametrize("case", ["two_area", "ieee39"])
def test_the_power_flow_and_the_modes_are_those_of_andes(case, tmp_path):
    files = as_andes_reads_it(*bundled_files(case), tmp_path)
    flow = pd.read_csv(reference(f"dynamics/{case}/powerflow.csv"))
    np.testing.assert_allclose(read_case(*files).flow[:2], flow.to_numpy().T[1:], atol=1e-6)

    ours = swing_modes(*files).sort_values("frequency_hz")
    theirs = pd.read_csv(reference(f"dynamics/{case}/modes.csv"))
    frequency = abs(ours["frequency_hz"].to_numpy() / theirs["hz"] - 1).max()
    damping = abs(ours["damping_ratio"].to_numpy() - theirs["zeta"]).max()
    print(f"{case}: {len(ours)} modes, {frequency:.4%} in frequency, {100 * damping:.4f} points")
    assert frequency < 0.01
    assert damping < 0.003


@pytest.mark.parametrize(
    ("case", "raw", "dyr"),
    [
        ("two_area", "kundur_psid.raw", "kundur_psid.dyr"),
        ("ieee39", "ieee39.raw", "ieee39.dyr"),
        ("ieee39", "IEEE39bus_v30.raw", "ieee39.dyr"),
    ],
)
def test_a_bundled_case_restates_its_source(case, raw, dyr):
    folder = reference(f"dynamics/{case}")
    events = [{"kind": "fault", "at_s": 0.1, "bus": 8, "duration_s": 0.08}]
    theirs = simulate(folder / raw, folder / dyr, events, 3)
    pd.testing.assert_frame_equal(simulate(*bundled_files(case), events, 3), theirs, atol=1e-6)
