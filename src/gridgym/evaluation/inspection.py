"""What `gridgym check` reports of a feeder."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from gridgym.core import validation
from gridgym.envs.volt_var import VoltVarVectorEnv
from gridgym.feeder.powerflow.backends import listing
from gridgym.tasks.volt_var.config import VoltVarConfig
from gridgym.tasks.volt_var.model import VoltVarModel

_TIMED_ROWS, _TIMED_S = 32, 0.5


def inspect_feeder(feeder: str, **arguments: Any) -> Iterator[tuple[str, str]]:
    """Yield findings, each with a title, as they are made. `arguments` are the env's."""
    arguments = {"feeder": feeder, **arguments}
    started = time.perf_counter()
    model = VoltVarModel(validation.from_arguments(VoltVarConfig, arguments))
    yield from _contents(model, time.perf_counter() - started)

    obstacle = model.native_obstacle()
    if model.config.backend == "opendss":
        yield "Engine", "opendss, as asked"
    elif obstacle:
        yield "Engine", f"opendss. The native engine cannot run it: {obstacle}"
    else:
        yield "Engine", "native: it covers every element, and no control moves"

    if not model.action_names:
        yield "Trial", f"with a stand-in inverter at bus {model.feeder.buses[-1]}"
        typical_kw = float(abs(model.feeder.loads.kva).mean()) or 1.0
        arguments["inverters"] = [{"bus": model.feeder.buses[-1], "kw": typical_kw}]
    arguments["randomization"] = "Both"
    if model.native_fit.obstacle is None:
        held = arguments | {"controls": "frozen"}
        base_pu, day_pu = model.native_fit.deviation_pu, _deviation_over_a_day_pu(held)
        yield (
            "Agreement",
            f"native is within {base_pu:.0e} pu of OpenDSS in the base case, and {day_pu:.0e} pu "
            "over a randomised day",
        )
        rate = _steps_per_second(_TIMED_ROWS, held, "native")
        note = ", controls frozen" if model.controls_active else ""
        yield "Speed", f"{rate:,.0f} steps/s native ({_TIMED_ROWS} envs, one thread{note})"
    yield (
        "Speed",
        f"{_steps_per_second(1, arguments, 'opendss'):,.0f} steps/s on OpenDSS",
    )


def _contents(model: VoltVarModel, load_s: float) -> Iterator[tuple[str, str]]:
    feeder = model.feeder
    yield "Feeder", f"{feeder.circuit.script.path}, loaded in {load_s:.1f} s"
    yield (
        "Size",
        f"{len(feeder.nodes.by_bus):,} buses, {len(feeder.nodes.names) - 1:,} nodes, "
        f"{len(feeder.grid.lines):,} lines, {len(feeder.grid.capacitors):,} capacitors, "
        f"{len(feeder.loads.names):,} loads of {feeder.loads.kva.real.sum():,.0f} kW",
    )
    v_pu = abs(feeder.nodes.v_pu[model.nodes]).astype(float)
    buses_out = model.buses_out_of_band(v_pu)
    yield (
        "Base case",
        f"{v_pu.min():.4f} pu at {model.node_names[v_pu.argmin()]} to {v_pu.max():.4f} pu at "
        f"{model.node_names[v_pu.argmax()]}; {buses_out:,} of "
        f"{len(feeder.buses):,} watched buses out of band",
    )
    found = f"{len(model.kva)}, of {model.kva.sum():,.0f} kVA: {listing(model.action_names)}"
    yield "Inverters", found if model.action_names else "none: the env will need inverters=[...]"
    state = "active" if model.controls_active else "frozen"
    found = f"{len(feeder.controls)}, {state}: {listing(feeder.controls)}"
    yield "Controls", found if feeder.controls else "none"
    if skipped := tuple(text for text, _ in feeder.circuit.script.skipped):
        yield "Skipped", listing(skipped, most=3)


def _deviation_over_a_day_pu(arguments: dict[str, Any]) -> float:
    with _batch(1, arguments, "native") as native, _batch(1, arguments, "opendss") as opendss:
        pair = (native, opendss)
        for envs in pair:
            envs.reset(seed=0)
        nodes = np.arange(len(native.nominal_model.feeder.nodes.names))
        shape = (native.nominal_model.horizon, 1, len(native.action_names))
        deviations = []
        for actions in np.random.default_rng(0).uniform(-1, 1, shape):
            for envs in pair:
                envs.step(actions)
            ours, theirs = (envs.task.engine.voltages(nodes) for envs in pair)
            if not (np.isnan(ours).all() and np.isnan(theirs).all()):  # both failed
                deviations.append(abs(ours - theirs).max())
        return float(np.max(deviations)) if deviations else np.nan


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
