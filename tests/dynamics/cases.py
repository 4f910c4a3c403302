"""Small cases for the tests, and ways to alter them."""

import numpy as np

from gridgym.dynamics import bundled_files
from gridgym.dynamics.case import read_case

RAW, DYR = (path.read_text() for path in bundled_files("two_area"))
FAULT = {"kind": "fault", "at_s": 0.1, "bus": 8, "duration_s": 0.1}

GENROU = "'GENROU' 1 8 0.03 0.4 0.05 6.5 0 1.8 1.7 0.3 0.55 0.25 0.2 0.1 0.4"
GENSAL = "'GENSAL' 1 6 0.05 0.08 4 1 1.1 0.7 0.32 0.25 0.12 0.1 0.35"
EXCITERS = {
    "SEXS": "0.1 10 100 0.1 0 5",
    "IEEET1": "0.02 40 0.05 9 -9 1 0.6 0.05 1 0 2.8 0.3 3.8 0.6",
    "IEEEX1": "0.02 40 0.05 2 1 9 -9 1 0.6 0.05 1 0 2.8 0.3 3.8 0.6",
    "EXDC2": "0.02 30 0.05 2 1 15 -15 1 0.5 0.06 1 0 2.8 0.3 3.8 0.6",
    "EXST1": "0.02 1 -1 1 10 100 0.03 12 -12 0.04 0.01 1",
}
GOVERNORS = {
    "TGOV1": "0.05 0.5 1 0.2 2.1 7 0.1",
    "IEEEG1": "0 0 20 0.2 0.1 0.15 0.1 -0.2 1 0.1 0.3 0.3 0 7 0.4 0 0.5 0.2 0 0.2 0.1 0",
    "IEESGO": "0.1 0.05 0.15 0.3 5 0.4 20 0.7 0.5 1 0",
    "GAST": "0.05 0.4 0.1 3 1 2 1 0.1 0.1",
    "HYGOV": "0.05 0.4 6 0.05 0.4 0.2 1 0 1.2 1.1 0.3 0.08",
}


def stabiliser(code, gain):
    filters = "0.05 0.001 0.03 0.0005 0.02 0.0003"
    return f"'IEEEST' 1 {code} 0 {filters} 0.2 0.05 0.2 0.05 5 5 {gain} 0.1 -0.1 0 0"


def four_alike(*records):
    """Return a dyr file that gives each machine of the two-area case the same records."""
    return "".join(f"{bus} {record} /\n" for bus in range(1, 5) for record in records)


def controls(exciter, governor):
    return f"'{exciter}' 1 {EXCITERS[exciter]}", f"'{governor}' 1 {GOVERNORS[governor]}"


def write(folder, raw=RAW, dyr=DYR):
    (folder / "case.raw").write_text(raw)
    (folder / "case.dyr").write_text(dyr)
    return folder / "case.raw", folder / "case.dyr"


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def as_andes_reads_it(raw, dyr, folder):
    """ANDES takes IEEEG1's UO and UC, and IEESGO's K1, to be on the system's base."""
    case, lines = read_case(raw, dyr), []
    for generator, devices in zip(case.grid.generators, case.devices, strict=True):
        for device in devices.values():
            values = np.array(device.parameters)
            on_system_base = {"IEEEG1": [6, 7], "IEESGO": [6]}.get(device.model, [])
            values[on_system_base] *= 100 / generator.base_mva
            lines.append(f"{generator.bus} '{device.model}' 1 {' '.join(map(str, values))} /")
    (folder / "converted.dyr").write_text("\n".join(lines))
    return raw, folder / "converted.dyr"
