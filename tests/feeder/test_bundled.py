"""The bundled IEEE feeders against their published solutions."""

import csv
from importlib.resources import files

import numpy as np
import pytest
from support import reference

from gridgym.feeder import contexts
from gridgym.feeder.model import Request, load_feeder
from gridgym.feeder.powerflow.backends import fit_native
from gridgym.feeder.powerflow.opendss import OpenDSSEngine
from gridgym.feeder.powerflow.problem import Problem
from gridgym.feeder.script import read_script

SIZES = (13, 34, 123)
# Kersting's 2004 reports.
PUBLISHED_LOSS_KW = {13: 111.063, 34: 273.049, 123: 95.611}
REGULATOR_BUSES = {
    "rg10": "814r",
    "rg11": "852r",
    "rg1": "150r",
    "rg2": "9r",
    "rg3": "25r",
    "rg4": "160r",
}


def bundled(size):
    return files("gridgym.data") / "feeders" / f"ieee{size}.dss"


@pytest.fixture
def dss():
    with contexts.borrowed() as context:
        yield context


def solve(dss):
    """Return each node's complex voltage in per unit."""
    dss.Text.Command("Solve tolerance=1e-10 maxiterations=100")
    assert dss.Solution.Converged()
    volts = dss.Circuit.AllBusVolts().view(complex)
    v_pu = dss.Circuit.AllBusMagPu() * volts / abs(volts)
    return dict(zip(dss.Circuit.AllNodeNames(), v_pu, strict=True))


def engine_solution(size, backend):
    """Return an engine's voltages and losses at the published taps and load."""
    problem = Problem(load_feeder(Request(bundled(size))))
    engine = (
        fit_native(problem).engine(problem, 1) if backend == "native" else OpenDSSEngine(problem, 1)
    )
    assert engine.name == backend
    engine.reset(np.arange(1), np.ones((1, problem.feeder.grid.factor_count)))
    names = problem.feeder.nodes.names[1:]
    solution = engine.solve(problem.base_inputs[None], np.arange(1, len(names) + 1))
    return dict(zip(names, solution.v_pu[0], strict=True)), solution.loss_kw[0]


@pytest.mark.parametrize("backend", ["native", "opendss"])
@pytest.mark.parametrize("size", SIZES)
def test_losses_are_the_published_ones(size, backend):
    assert engine_solution(size, backend)[1] == pytest.approx(PUBLISHED_LOSS_KW[size], rel=0.01)


@pytest.mark.parametrize("backend", ["native", "opendss"])
@pytest.mark.parametrize("size", SIZES)
def test_voltages_are_the_published_ones(size, backend):
    table = reference(f"ieee/ieee{size}_published_voltages.csv").read_text()
    published = {}
    for row in csv.DictReader(table.splitlines()):
        bus = row["node"].lower()
        if not bus.startswith("xf"):  # the reports list a transformer's secondary twice
            node = f"{REGULATOR_BUSES.get(bus, bus)}.{'ABC'.index(row['phase']) + 1}"
            published[node] = float(row["vmag_pu"]), float(row["angle_deg"])
    v_pu, _ = engine_solution(size, backend)

    nodes = {node for node in v_pu if not node.startswith(("sourcebus", "670", "mid"))}
    assert nodes == set(published)
    for node, (magnitude_pu, angle_deg) in published.items():
        if not node.startswith("610."):  # ungrounded, so it has no voltage to ground to compare
            assert abs(v_pu[node]) == pytest.approx(magnitude_pu, abs=0.002), node
            assert np.angle(v_pu[node], deg=True) == pytest.approx(angle_deg, abs=0.15), node


def test_ieee13_is_epris_circuit(dss):
    read_script(reference("ieee/13Bus/IEEE13Nodeckt.dss")).run(dss)
    dss.Text.Command("Set controlmode=off")
    dss.Text.Command("BatchEdit Load..* vminpu=0.7 vmaxpu=1.3")
    for phase, step in enumerate((10, 8, 11), start=1):
        dss.Text.Command(f"Edit Transformer.reg{phase} wdg=2 tap={1 + 0.00625 * step}")
    expected = solve(dss)
    read_script(bundled(13)).run(dss)
    assert solve(dss) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("size", SIZES)
def test_is_plain_opendss_with_held_taps_and_a_diagram(dss, size):
    dss.Text.Command(f'Redirect "{bundled(size)}"')
    assert dss.RegControls.Count() == 0
    assert {(load.Vminpu(), load.Vmaxpu()) for load in dss.Loads} == {(0.7, 1.3)}
    assert sum(line.IsSwitch() for line in dss.Lines) == {13: 1, 34: 0, 123: 5}[size]
    positions = set()
    for bus in dss.Circuit.AllBusNames():
        dss.Circuit.SetActiveBus(bus)
        assert dss.Bus.Coorddefined(), bus
        positions.add((dss.Bus.X(), dss.Bus.Y()))
    assert len(positions) == dss.Circuit.NumBuses()
