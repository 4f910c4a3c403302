"""The detailed dynamics' speed beside ANDES, and how it grows with the case.

python benchmarks/dynamics.py andes   # needs `pip install andes`
python benchmarks/dynamics.py sizes
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import psutil
from synthetic_grid import write_case
from timing import Workload, random_actions, rate

import gridgym

FAULT = {"kind": "fault", "at_s": 0.5, "bus": 16, "duration_s": 0.1}
PINS = {"event": "fault 16", "onset_s": 0.5, "fault_cycles": 6, "inertia": 1, "loading": 1}
DURATION_S, ROUNDS = 10, 5


def episodes(env: Any, pins: dict[str, Any] | None) -> Workload:
    """Whole episodes, with their resets, under small random actions. A step is a second."""
    rows, horizon = getattr(env, "num_envs", 1), env.unwrapped.nominal_model.horizon
    actions = [0.2 * action for action in random_actions(env.action_space, horizon)]

    def run() -> None:
        env.reset(seed=0, options=pins)
        for action in actions:
            env.step(action)

    run()
    return Workload(run, rows * round(env.unwrapped.nominal_model.duration_s))


def andes_rate() -> float:
    """Simulated seconds a second, with Numba and ANDES's own step, not counting its set-up."""
    import andes

    raw, dyr = map(str, gridgym.dynamics.bundled_files("ieee39"))
    options = [f"TDS.tf={DURATION_S}", "TDS.no_tqdm=1", "TDS.criteria=0", "Runtime.numba=1"]
    system = andes.load(
        raw, addfile=dyr, setup=False, no_output=True, default_config=True, config_option=options
    )
    system.add("Fault", {"bus": 16, "tf": 0.5, "tc": 0.6, "xf": 1e-4, "rf": 0})
    system.setup()
    system.PFlow.run()
    system.TDS.init()
    started_s = time.perf_counter()
    if not system.TDS.run():
        raise SystemExit("ANDES did not finish.")
    return DURATION_S / (time.perf_counter() - started_s)


def beside_andes() -> None:
    env_id, files = "gridgym/Damping-IEEE39-v0", gridgym.dynamics.bundled_files("ieee39")
    ours = {
        "256 envs": episodes(gym.make_vec(env_id, 256), PINS),
        "256 envs, random events": episodes(gym.make_vec(env_id, 256), None),
        "One env": episodes(gym.make(env_id), PINS),
        "simulate, with reading": Workload(
            lambda: gridgym.dynamics.simulate(*files, [FAULT]), DURATION_S
        ),
    }
    andes_rate(), ours["simulate, with reading"].run()  # each compiles
    rounds = [(andes_rate(), [rate(work, 0.5) for work in ours.values()]) for _ in range(ROUNDS)]
    print(f"{'ANDES':<26}{statistics.median(theirs for theirs, _ in rounds):>10,.1f} s/s")
    for k, name in enumerate(ours):
        speed = statistics.median(rates[k] for _, rates in rounds)
        ratio = statistics.median(rates[k] / theirs for theirs, rates in rounds)
        print(f"{name:<26}{speed:>10,.0f} s/s{ratio:>10,.0f} times")


def by_size() -> None:
    episodes(gym.make_vec("gridgym/Damping-TwoArea-v0", 8), None)  # compiles
    print("machines  states  make, s  one env, s/s  256 envs, s/s  256 envs, MB")
    kept = []  # so that no case reuses the memory of the last
    with tempfile.TemporaryDirectory() as folder:
        for machines in (10, 50, 200, 500):
            files = dict(zip(("raw", "dyr"), write_case(machines, Path(folder)), strict=True))
            started_s = time.perf_counter()
            env = gym.make("gridgym/Damping-v0", **files)
            make_s, single = time.perf_counter() - started_s, rate(episodes(env, None), 0.5)
            before = psutil.Process().memory_info().rss
            envs = gym.make_vec("gridgym/Damping-v0", 256, **files)
            envs.reset(seed=0)
            for _ in range(20):
                envs.step(0.2 * envs.action_space.sample())
            size_mb = (psutil.Process().memory_info().rss - before) / 1e6
            kept += [env, envs, work := episodes(envs, None)]
            states, batch = len(envs.nominal_model.plant.states), rate(work, 0.5)
            print(
                f"{machines:8}{states:8,}{make_s:9.2f}{single:14,.0f}{batch:15,.0f}{size_mb:14,.0f}"
            )


if __name__ == "__main__":
    jobs = {"andes": beside_andes, "sizes": by_size}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        raise SystemExit(__doc__)
    jobs[sys.argv[1]]()
