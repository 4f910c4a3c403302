"""What `gridgym check` reports of a feeder."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from gridgym.core import validation
from gridgym.envs.volt_var import VoltVarVectorEnv
from gridgym.feeder.model import reusing_feeders
from gridgym.feeder.powerflow.backends import listing
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.model import VoltVarModel

_TIMED_ROWS, _TIMED_S = 32, 0.5


def inspect_feeder(feeder: str, **arguments: Any) -> Iterator[tuple[str, str]]:
    """Yield findings, each with a title, as they are made. `arguments` are the env's."""
    arguments = {"feeder": feeder, **arguments}
    with reusing_feeders():
        started = time.perf_counter()
        model = VoltVarModel(validation.from_arguments(VoltVarConfig, arguments))
        yield from _contents(model, time.perf_counter() - started)
        yield from _engines(model, arguments)


def _contents(model: VoltVarModel, load_s: float) -> Iterator[tuple[str, str]]:
    feeder = model.feeder
    yield "Feeder", f"{feeder.circuit.script.path}, loaded in {load_s:.1f} s"
    yield (
        "Size",
        f"{len(feeder.nodes.by_bus):,} buses, {len(feeder.nodes.names) - 1:,} nodes, "
        f"{len(feeder.grid.lines):,} lines, {len(feeder.grid.capacitors):,} capacitors, "
        f"{len(feeder.loads.names):,} loads of {feeder.loads.kva.real.sum():,.0f} kW",
    )
    for band in _bands(model):
        yield "Band", band
    v_pu = model.watched.read(feeder.nodes.v_pu)
    yield (
        "Base case",
        f"{v_pu.min():.4f} pu at {model.node_names[v_pu.argmin()]} to {v_pu.max():.4f} pu at "
        f"{model.node_names[v_pu.argmax()]}; {model.buses_out_of_band(v_pu):,} of "
        f"{len(feeder.buses):,} watched buses out of band",
    )
    yield "Days", _days(model)
    names = tuple(plant.name for plant in feeder.inverters)
    found = f"{len(names)}, of {model.kva.sum():,.0f} kVA: {listing(names)}"
    yield "Inverters", found if names else "none: the env will need inverters=[...]"
    if names := tuple(battery.name for battery in feeder.batteries):
        yield "Batteries", f"{len(names)}: {listing(names)}"
    names = model.problem.control_names
    found = f"{len(names)} acting: {listing(names)}" if names else "none"
    yield "Controls", "frozen" if feeder.circuit.is_frozen else found
    if skipped := tuple(text for text, _ in feeder.circuit.script.skipped):
        yield "Skipped", listing(skipped, most=3)


def _bands(model: VoltVarModel) -> Iterator[str]:
    """Give the band in volts, for each nominal voltage and way of measuring it."""
    feeder, config = model.feeder, model.config
    counts = Counter[tuple[float, str]]()
    for bus in feeder.buses:
        common = feeder.services.common(bus)
        way = "between phases" if common is None else "to neutral" if common else "to ground"
        services = feeder.services.at(bus)
        counts.update(
            {(round(feeder.nodes.base_v[a] / scale, 1), way) for _, (a, _), scale in services}
        )
    for (volts, way), count in sorted(counts.items(), reverse=True):
        low_v, high_v = config.v_min_pu * volts, config.v_max_pu * volts
        yield f"{low_v:,.1f} to {high_v:,.1f} V {way}, at {count:,} bus{'es' * (count > 1)}"


def _days(model: VoltVarModel) -> str:
    def origin(is_own: bool, source: object) -> str:
        if is_own:
            return "the file's shapes"
        is_nominal = isinstance(source, str) and source in ("auto", "nominal")
        return "the nominal day" if is_nominal else "the profile given"

    calendar, config = model.calendar, model.config
    return (
        f"{len(model.days.selected):,} of {len(model.days.pairs):,}, with load from "
        f"{origin(calendar.has_own_load, config.load)} and sun from "
        f"{origin(calendar.has_own_solar, config.solar)}"
    )


def _engines(model: VoltVarModel, arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    obstacle = model.native_fit.obstacle
    if model.config.backend == "opendss":
        yield "Engine", "opendss, as asked"
    elif obstacle:
        yield "Engine", f"opendss. The native engine cannot run it: {obstacle}"
    else:
        yield "Engine", "native: it covers every element and control"

    arguments = arguments | {"randomization": "Both"}
    if not all(model.held.values()) and not model.feeder.inverters:
        yield "Trial", f"with a stand-in inverter at bus {model.feeder.buses[-1]}"
        typical_kw = float(abs(model.feeder.loads.kva).mean()) or 1.0
        arguments["inverters"] = [{"bus": model.feeder.buses[-1], "kw": typical_kw}]
    if obstacle is None:
        yield "Agreement", _agreement_over_a_day(arguments)
        rate = _steps_per_second(_TIMED_ROWS, arguments, "native")
        yield "Speed", f"{rate:,.0f} steps/s native ({_TIMED_ROWS} envs, one thread)"
    yield "Speed", f"{_steps_per_second(1, arguments, 'opendss'):,.0f} steps/s on OpenDSS"


def _agreement_over_a_day(arguments: dict[str, Any]) -> str:
    with _batch(1, arguments, "native") as native, _batch(1, arguments, "opendss") as opendss:
        pair, steps = (native, opendss), native.nominal_model.horizon
        for envs in pair:
            envs.reset(seed=0)
        gaps_pu = []
        for actions in np.random.default_rng(0).uniform(
            -1, 1, (steps, 1, len(native.action_names))
        ):
            for envs in pair:
                envs.step(actions)
            if np.allclose(native.task.engine.positions(), opendss.task.engine.positions()):
                ours, theirs = (envs.solution().watched_pu for envs in pair)
                gaps_pu.append(abs(ours - theirs).max())
    return (
        f"over a randomised day, taps and capacitors equal OpenDSS's in {len(gaps_pu)} of {steps} "
        f"intervals, and voltages there are within {max(gaps_pu, default=np.nan):.0e} pu"
    )


def _steps_per_second(rows: int, arguments: dict[str, Any], backend: str) -> float:
    with _batch(rows, arguments, backend) as envs:
        envs.reset(seed=0)
        actions = np.random.default_rng(0).uniform(-1, 1, (16, rows, len(envs.action_names)))
        steps, started = 0, time.perf_counter()
        while time.perf_counter() - started < _TIMED_S:
            envs.step(actions[steps % len(actions)])
            steps += 1
        return rows * steps / (time.perf_counter() - started)


def _batch(
    rows: int, arguments: dict[str, Any], backend: str
) -> contextlib.AbstractContextManager[VoltVarVectorEnv]:
    arguments = {**arguments, "backend": backend}
    return contextlib.closing(VoltVarVectorEnv(rows, **arguments))
