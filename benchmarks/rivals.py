"""What gridgym is timed against."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from timing import Workload

from gridgym.feeder import contexts
from gridgym.feeder.library import DSSException
from gridgym.feeder.script import read_script


def yardstick(master: Path, buses: Sequence[str], kvar: float, controls: bool = False) -> Workload:
    """A bare OpenDSSDirect.py loop, with no env around it, no resets and no randomisation.

    Each step sets the load multiplier and the vars of four generators, solves at the default
    tolerance, and reads the voltages and the losses. With `controls`, the file's act, and get the
    hundred rounds that gridgym gives them.
    """
    dss = contexts.acquire()
    read_script(master).run(dss)
    dss.Solution.Solve()
    for index, bus in enumerate(buses):
        dss.Circuit.SetActiveBus(bus)
        nodes = dss.Bus.Nodes()
        kv = dss.Bus.kVBase() * (3**0.5 if len(nodes) > 1 else 1)
        place = ".".join([bus, *map(str, nodes)])
        dss.Text.Command(
            f"New Generator.g{index} bus1={place} phases={len(nodes)} kv={kv} kw={kvar}"
        )
    dss.Text.Command("Set MaxControlIter=100" if controls else "Set ControlMode=Off")
    first = dss.Generators.Count() - len(buses) + 1
    rng = np.random.default_rng(0)
    multipliers = (0.6 + 0.2 * np.sin(np.linspace(0, 2 * np.pi, 96))).tolist()
    settings = list(
        zip(multipliers, rng.uniform(-kvar, kvar, (96, len(buses))).tolist(), strict=True)
    )
    solution, generators, circuit = dss.Solution, dss.Generators, dss.Circuit

    def run() -> None:
        for multiplier, kvars in settings:
            solution.LoadMult(multiplier)
            for index, value in enumerate(kvars, start=first):
                generators.Idx(index)
                generators.kvar(value)
            try:
                solution.Solve()
            except DSSException:  # the controls hunted, and only a command clears that
                dss.Text.Command("Get Mode")
            circuit.AllBusMagPu()
            circuit.Losses()

    return Workload(run, len(settings))


def power_grid_model(nodes: int, loads: int, batch: int) -> Workload:
    """power-grid-model's asymmetric batch on one thread, on a radial feeder of `nodes` phase nodes.

    It uses its fastest iterative method, to 1e-6 pu. Only the loads change between scenarios, so
    it factorises once.
    """
    from power_grid_model import PowerGridModel, initialize_array

    rng, buses = np.random.default_rng(0), round(nodes / 3)
    node = initialize_array("input", "node", buses)
    node["id"], node["u_rated"] = np.arange(buses), 4160.0
    line = initialize_array("input", "line", buses - 1)
    line["id"], line["to_node"] = buses + np.arange(buses - 1), np.arange(1, buses)
    line["from_node"] = np.maximum(0, line["to_node"] - rng.integers(1, 4, buses - 1))
    ohms = 1.0 / buses
    line["r1"], line["x1"], line["r0"], line["x0"] = 0.3 * ohms, ohms, ohms, 3 * ohms
    line["from_status"] = line["to_status"] = 1
    line["c1"] = line["c0"] = line["tan1"] = line["tan0"] = 0.0
    source = initialize_array("input", "source", 1)
    source["id"], source["node"], source["status"], source["u_ref"] = 2 * buses, 0, 1, 1.05
    load = initialize_array("input", "asym_load", round(loads / 3))
    load["id"], load["node"] = 3 * buses + np.arange(len(load)), rng.integers(1, buses, len(load))
    load["status"], load["type"], load["p_specified"], load["q_specified"] = 1, 0, 0.0, 0.0
    model = PowerGridModel({"node": node, "line": line, "source": source, "asym_load": load})

    update = initialize_array("update", "asym_load", (batch, len(load)))
    update["id"] = load["id"]
    update["p_specified"] = rng.uniform(0.5, 1.5, (batch, len(load), 3)) * 2e6 / loads
    update["q_specified"] = 0.5 * update["p_specified"]

    def run() -> None:
        model.calculate_power_flow(
            symmetric=False,
            error_tolerance=1e-6,
            calculation_method="iterative_current",
            update_data={"asym_load": update},
            output_component_types={"node": ["u_pu"]},
        )

    return Workload(run, batch)
