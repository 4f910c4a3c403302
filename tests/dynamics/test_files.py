"""The readers of raw and dyr files, the power flow, and what they say of bad input."""

import re

import numpy as np
import pytest
from dynamics.cases import DYR, GENROU, RAW, edited, four_alike, stabiliser, write
from typer.testing import CliRunner

from gridgym.cli import app
from gridgym.dynamics import CaseError, bundled_files, simulate
from gridgym.dynamics.case import read_case
from gridgym.dynamics.psse import records

CLEAN = read_case(*bundled_files("two_area"))
TRANSFORMER = (
    "1, 5, 0, '1', 1, 1, 1, 0, 0, 2, 'T1-5', 1\n0, 0.016667, 100\n1, 0, 0, 0, 0, 0\n1, 0\n"
)
AFTER_TRANSFORMERS = "0 / end of transformer data\n"


def assert_like_clean(case):
    np.testing.assert_allclose(case.flow.phasors_pu[:11], CLEAN.flow.phasors_pu, atol=1e-7)
    assert [[d[1:] for d in ds.values()] for ds in case.devices] == [
        [d[1:] for d in ds.values()] for ds in CLEAN.devices
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: (text.replace("B1'", "Zürich/1, N'") + "\x1a").encode("windows-1252"),
        lambda text: text.replace(", ", "\t").replace("'", '"').lower().encode(),
        lambda text: ("\n@! heading\n" + text.replace("/\n", "/ it's a note\n\n// 1 2\n")).encode(),
        lambda text: (
            text.replace("0.03 ", "\n 3.0D-02, ").replace("'GENROU' 1", "'GENROU ' '1 '").encode()
        ),
    ],
)
def test_files_as_people_save_them(save, tmp_path):
    raw, dyr = write(tmp_path)
    raw.write_bytes(save(RAW))
    dyr.write_bytes(save(DYR))
    assert_like_clean(read_case(raw, dyr))


def in_version(version):
    """The two-area case with one capacitor switched, and line 5–6 ending in a breaker in 34."""
    title, rest = RAW.split("NOTICE.md.\n")
    buses, loads, _, generators, lines, transformers, _ = re.split(r"0 / end.*\n", rest)
    fixed, switched = "7, 1, 1, 0, 200\n", "9, 0, 0, 1, 1, 1, 0, 100, '', 350\n"
    head, switches = title.replace("33", str(version), 1) + "\n", []
    if version < 32:
        switched = "9, 0, 1, 1, 0, 100, '', 350\n"
    if version == 30:
        buses = re.sub(
            r"(?m)^((\d+),(?:[^,]*,){3})(.*), 1, (.*, .*)$",
            lambda m: f"{m[1]} 0, {200 * (m[2] == '7')},{m[3]}, {m[4]}",
            buses,
        )
        sections = [buses, loads, generators, lines, transformers, "", "", "", switched]
        return "0, 100 / PSS/E-30.3\n\n\n" + "0\n".join(sections) + "0\n"
    if version == 34:
        head += "GENERAL, THRSHZ=0.0001\n0 / END OF SYSTEM-WIDE DATA\n"
        buses += "12, 'X', 230, 1, 1, 1, 1, 0.98, 10\n"
        lines = edited(
            lines, "5, 6, '1', 0.0025, 0.025, 0.04375", "5, 12, '1', 0.0025, 0.0249999, 0.04375"
        )
        lines = re.sub(r"(?m)^((?:[^,]*,){6})", r"\1 'name'," + " 0," * 9, lines)
        switches = [
            f"/ SWITCHING DEVICE DATA\n12, 6, '@1', 1e-7,{' 0,' * 12} 1\n"
            f"5, 9, '@1', 1e-7,{' 0,' * 12} 0\n"
        ]
    sections = [
        buses,
        loads,
        fixed,
        generators,
        lines,
        *switches,
        transformers,
        *[""] * 10,
        switched,
    ]
    return head + "0\n".join(sections) + "0\nQ\n"


@pytest.mark.parametrize("version", range(30, 35))
def test_each_version(version, tmp_path):
    assert_like_clean(read_case(*write(tmp_path, in_version(version))))


def admittance(tmp_path, transformer):
    return read_case(
        *write(tmp_path, edited(RAW, TRANSFORMER, transformer))
    ).grid.admittance_pu.toarray()


@pytest.mark.parametrize(
    "transformer",
    [
        "1 5 0 1 2 2 1 0.009 -0.036\n0.009 0.144 900\n21 0 5\n225.4\n",
        f"1 5 0 1 3 3 2 992250 {np.hypot(1, 4) * 0.001 * 1.05**2}\n"
        f"8.1e6 {np.hypot(0.009, 0.144)} 900\n1 21 5\n0.98 230\n",
    ],
)
def test_a_transformer_in_other_units(transformer, tmp_path):
    plain = admittance(tmp_path, "1 5 0 1 1 1 1 0.009 -0.036\n0.001 0.016\n1.05 0 5\n0.98\n")
    np.testing.assert_allclose(admittance(tmp_path, transformer), plain, atol=1e-9)
    assert plain[0, 4] == pytest.approx(
        -np.exp(1j * np.radians(5)) / (0.001 + 0.016j) / 1.05 / 0.98
    )


@pytest.mark.parametrize("status", [1, 3])
def test_three_windings_with_one_idle_are_two(status, tmp_path):
    three = (
        f"1 5 12 1 1 2 1 0 0 2 'T' {status}\n0 0.150003 900 0 0.1 300 0 0.09 300 1 24\n1\n1\n1\n"
    )
    raw = edited(
        edited(RAW, TRANSFORMER, three), "0 / end of bus", "12 'T' 11 1 1 1 1 1 24\n0 / end of bus"
    )
    files = write(tmp_path, raw)
    assert_like_clean(read_case(*files))
    assert ("v_pu[12]" in simulate(*files, [], 0.1)) == (status == 1)


def test_any_bus_numbers_split_loads_and_equipment_out_of_service(tmp_path):
    load = "7, '1', 1, 1, 1, 967, 100, 0, 0, 0, 0, 1\n"
    v = CLEAN.flow.v_pu[6]
    parts = f"7 1 1 1 1 467 40\n7 2 1,,,,, {300 / v} {40 / v} {200 / v**2} {-20 / v**2}\n"
    parts += "7 3 0 1 1 999\n99 1 1 1 1 5\n"
    raw = edited(edited(RAW, load, parts), "0 / end of bus", "99 'OFF' 230 4\n0 / end of bus")
    raw = edited(
        raw, "0 / end of generator", "2 2 500 0 9 -9 1 0 9 0 1 0 0 1 0\n0 / end of generator"
    )
    raw = re.sub(r"(?m)^4, ", "999997, ", raw)
    dyr = re.sub(r"(?m)^4 ", "999997 ", DYR) + f"2 {GENROU.replace(' 1 ', ' 2 ', 1)} /"
    assert_like_clean(read_case(*write(tmp_path, raw, dyr)))


def test_the_power_flow_from_a_flat_start_with_a_var_limit_and_a_remote_bus(tmp_path):
    flat = re.sub(r"(?m)^(\d+, 'B.*), \S+, \S+$", r"\1, 1, 0", RAW)
    assert_like_clean(read_case(*write(tmp_path, flat)))
    raw = edited(
        edited(flat, "234.578, 9999", "0, 200"),
        "202.038, 9999, -9999, 1.01, 0",
        "0, 999, -999, 0.99, 10",
    )
    case = read_case(*write(tmp_path, raw))
    flow, v = case.flow, case.flow.phasors_pu
    assert flow.generation_pu[1] == pytest.approx(7 + 2j)
    assert flow.v_pu[1] < 1.01
    assert flow.v_pu[9] == 0.99
    net = np.pad(flow.generation_pu, (0, 7)) - flow.load_pu
    np.testing.assert_allclose(v * (case.grid.admittance_pu @ v).conj(), net, atol=1e-7)


@pytest.mark.parametrize("case", ["two_area", "ieee39"])
def test_bridges_are_the_branches_that_hold_an_island_on(case):
    grid = read_case(*bundled_files(case)).grid
    for index in range(len(grid.branches)):
        rest = type(grid)(
            **{name: getattr(grid, name) for name in grid.__dataclass_fields__}
            | {"branches": grid.branches[:index] + grid.branches[index + 1 :]}
        )
        assert rest.islands().any() == (index in grid.bridges())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("100, 33", "100, 35", "raw, line 1: Version 35 is not read"),
        ("100, 33, 0, 0, 60", "100", "raw, line 1: The version is missing"),
        ("967", "9b7", "raw, line 16: PL must be a number, not 9b7"),
        ("967", "nan", "raw, line 16: PL must be a number"),
        ("5, 6, '1'", "5, 66, '1'", "raw, line 27: Bus 66 is not in the bus data"),
        ("0.0025, 0.025,", "0, 0,", "raw, line 27: The branch has no impedance"),
        ("2, 'B2'", "1, 'B2'", "raw, line 5: Bus 1 is already on line 4"),
        ("20, 3,", "20, 2,", "raw, line 4: No path joins bus 1 to a slack bus"),
        ("1767", "9767", r"raw, line \d+: The power flow does not converge.* at bus \d"),
        ("2, '1', 700", "1, '1', 700", "raw, line 23: Generator 1_1 is given twice"),
        (AFTER_TRANSFORMERS + "Q\n", "", "ends in its transformer data"),
    ],
)
def test_a_bad_raw_file(old, new, cause, tmp_path):
    with pytest.raises(CaseError, match=cause):
        read_case(*write(tmp_path, edited(RAW, old, new)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.1 0 5 /", "0.1 0 /", r"dyr, line 2: SEXS takes 6 values \(TA_TB, .*has 5"),
        ("0.1 0 5 /", "0.1 0 5", "dyr, line 2: .*closing slash"),
        ("10 100", "10 1OO", "dyr, line 2: SEXS's K must be a number, not 1OO"),
        ("10 100", "-10 100", "dyr, line 2: SEXS's TB cannot be negative"),
        ("100 0.1 0 5", "100 1e-6 0 5", "dyr, line 1: .*time constant of 1e-06 s"),
        (
            "0.1 0 5 /",
            "0.1 0 1.5 /",
            r"dyr, line 2: SEXS .*start at 1.944\d, outside EMIN and EMAX",
        ),
        ("33 0.4", "0.7 0.4", r"dyr, line 3: TGOV1 .*start at 0.779\d+, outside VMIN and VMAX"),
        ("0.3 0.55", "2.3 0.55", "dyr, line 1: GENROU .*reactances must fall"),
        ("1 'TGOV1' 1", "1 'TGOV1' 2", "dyr, line 3: TGOV1 is for a generator at bus 1 with ID 2"),
        ("2 'SEXS'", "1 'SEXS'", "dyr, line 5: .*already has its exciter: SEXS, on line 2"),
        ("1 'GENROU'", "// 'GENROU'", "raw, line 22: The generator at bus 1 .*no machine model"),
        ("1 'GENROU' 1", "1 'GENCLS' 1 3 0 /", "dyr, line 2: SEXS .*GENCLS has no field"),
        ("1 'GENROU'", "Notes on it\n1 'GENROU'", "dyr, line 1: A record begins with a bus"),
    ],
)
def test_a_bad_dyr_file(old, new, cause, tmp_path):
    with pytest.raises(CaseError, match=cause):
        simulate(*write(tmp_path, dyr=edited(DYR, old, new)))


def test_all_that_is_not_modelled_is_refused_at_once_or_dropped_on_purpose(tmp_path):
    dc = "0\n'A' 1\n7 1\n9 1\n'BLOCKED' 0\n7 1\n9 1\n0\n"
    raw = edited(RAW, AFTER_TRANSFORMERS, AFTER_TRANSFORMERS + dc)
    files = write(tmp_path, raw, DYR + four_alike("'PSS2A' 1 1 2") + "1 'USRMDL' 1 'MINE' 3 /")
    with pytest.raises(CaseError, match=r"TWO-TERMINAL DC × 1 .*PSS2A × 4 .*line 13.*MINE × 1"):
        read_case(*files)
    assert_like_clean(read_case(*files, ["pss2a", "mine", "two-terminal dc"]))
    with pytest.raises(TypeError, match="list of names"):
        read_case(*files, "PSS2A")


def test_a_stabiliser_whose_exciter_is_dropped_goes_too_with_a_warning(tmp_path):
    files = write(tmp_path, dyr=DYR + f"1 {stabiliser(1, 5)} /")
    with pytest.warns(UserWarning, match="line 13: IEEEST is left out"):
        assert set(read_case(*files, ["SEXS"]).devices[0]) == {"machine", "governor"}


def test_the_limits_of_size(tmp_path):
    buses = "".join(f"{number}\n" for number in range(100, 6000))
    with pytest.raises(CaseError, match="more than 5,000 buses"):
        read_case(*write(tmp_path, edited(RAW, "0 / end of bus", buses + "0 /")))
    generators = "".join(f"1 {number}\n" for number in range(2, 502))
    with pytest.raises(CaseError, match=r"504 generators in service\. The limit is 500"):
        read_case(*write(tmp_path, edited(RAW, "0 / end of generator", generators + "0 /")))
    raw, dyr = write(tmp_path)
    with dyr.open("r+b") as file:
        file.truncate(records.MOST_BYTES + 1)
    with pytest.raises(CaseError, match="The limit is 20 MB"):
        read_case(raw, dyr)


def test_the_check_command(tmp_path):
    raw, dyr = map(str, write(tmp_path))
    for words in ([raw], [raw, dyr], [dyr, raw]):
        output = CliRunner().invoke(app, ["check", *words]).stdout
        assert "GENROU × 4" in output
        assert "0.553 Hz, damping 0.9 %" in output
    failed = CliRunner().invoke(app, ["check", raw, "absent.dyr"])
    assert failed.exit_code == 1
    assert "absent.dyr cannot be read" in failed.output
