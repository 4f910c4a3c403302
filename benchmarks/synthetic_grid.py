"""A transmission case of any size, written as PSS/E files."""

from pathlib import Path

import numpy as np

_MACHINES = (
    "'GENROU' 1 6.5 0.04 0.6 0.06 {h} 0 1.8 1.7 0.3 0.5 0.25 0.15 0.1 0.4",
    "'GENSAL' 1 6 0.05 0.08 {h} 1 1.1 0.7 0.32 0.25 0.12 0.1 0.35",
)
_EXCITERS = (
    "'SEXS' 1 0.1 10 100 0.1 0 6",
    "'IEEET1' 1 0.02 40 0.05 6 -5 1 0.6 0.05 1 0 2.8 0.04 3.8 0.33",
    "'EXST1' 1 0.02 1 -1 1 10 100 0.03 7 -6 0.04 0 1",
    "'EXDC2' 1 0.02 30 0.05 0 0 6 -5 1 0.5 0.06 1 0 2.8 0.04 3.8 0.33",
)
_GOVERNORS = (
    "'TGOV1' 1 0.05 0.5 1 0.2 2.1 7 0",
    "'HYGOV' 1 0.05 0.4 6 0.05 0.4 0.2 1 0 1.2 1.1 0.3 0.08",
    "'IEEEG1' 1 0 0 20 0 0 0.15 0.2 -0.5 1 0.1 0.3 0.3 0 7 0.4 0 0.5 0.3 0 0 0 0",
    "'GAST' 1 0.05 0.4 0.1 3 1 2 1 0.1 0",
)


def write_case(machines: int, folder: Path, seed: int = 0) -> tuple[Path, Path]:
    """Write a meshed grid with four buses a machine: its terminals, its yard and two loads."""
    rng, side = np.random.default_rng(seed), int(np.ceil(np.sqrt(machines)))
    buses, loads, generators, lines, transformers, models = ([] for _ in range(6))
    for k in range(machines):
        terminal, yard, east, south = (10 * (k + 1) + offset for offset in range(4))
        mw = rng.uniform(350, 450)
        buses += [
            f"{terminal},'',20,{2 if k else 3}",
            *(f"{b},'',230,1" for b in (yard, east, south)),
        ]
        loads += [f"{bus},'1',1,1,1,{0.497 * mw:.1f},30" for bus in (east, south)]
        generators.append(f"{terminal},'1',{mw:.1f},0,999,-999,1.02,0,600,0,0.25")
        transformers.append(f"{yard},{terminal},0,'1',1,2,1\n0,0.12,600\n1.02\n1")
        pairs = [(yard, east), (yard, south), (east, south)]
        pairs += [(east, yard + 10)] * ((k + 1) % side > 0 and k + 1 < machines)
        pairs += [(south, yard + 10 * side)] * (k + side < machines)
        for near, far in pairs:
            x = rng.uniform(0.02, 0.04)
            lines.append(f"{near},{far},'1',{x / 10:.5f},{x:.5f},0.05")
        machine = _MACHINES[k % 4 == 1].format(h=round(rng.uniform(3.5, 6), 2))
        models += [f"{terminal} {m} /" for m in (machine, _EXCITERS[k // 3 % 4], _GOVERNORS[k % 4])]

    sections = ("\n".join([*s, "0"]) for s in (buses, loads, [], generators, lines, transformers))
    raw, dyr = folder / f"grid{machines}.raw", folder / f"grid{machines}.dyr"
    raw.write_text("\n".join(["0, 100, 33, 0, 0, 60", "A synthetic grid", "", *sections, "Q\n"]))
    dyr.write_text("\n".join(models) + "\n")
    return raw, dyr
