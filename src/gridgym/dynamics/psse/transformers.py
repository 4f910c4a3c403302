"""Transformers of two and three windings, in each of the units that a raw file may use."""

import cmath
import math
from collections.abc import Sequence

from gridgym.dynamics.grid import LOAD_BUS, Branch, Bus
from gridgym.dynamics.psse.records import Record

_LEAST_LEG_PU = 1e-6  # a leg of the star can come out as zero
_WINDING_OUT = {4: 0, 2: 1, 3: 2}  # by the transformer's status


def read_transformer(
    entry: Sequence[Record], buses: Sequence[Bus], base_mva: float
) -> tuple[list[Branch], list[Bus]]:
    """Return the branches in service, and the star point where there are three windings."""
    first, impedances, *windings = entry
    if (status := first.code(11, "The status", range(5))) == 0:
        return [], []
    numbers, circuit = tuple(bus.number for bus in buses), first.text(3, "1")
    ratios = [_ratio(first, *winding) for winding in zip(windings, buses, strict=True)]
    magnetising_pu = _magnetising_pu(entry, buses[0], base_mva)

    def branch(winding: int, to: int, to_ratio: complex, z_pu: complex) -> Branch:
        y, ratio = 1 / z_pu, ratios[winding]
        matrix = (
            y / abs(ratio) ** 2 + (magnetising_pu if winding == 0 else 0),
            -y / (ratio.conjugate() * to_ratio),
            -y / (ratio * to_ratio.conjugate()),
            y / abs(to_ratio) ** 2,
        )
        return Branch(first.place, (numbers[winding], to), circuit, matrix, False, numbers)

    if len(buses) == 2:
        return [branch(0, numbers[1], ratios[1], _impedance_pu(entry, 0, base_mva))], []

    z12, z23, z31 = (_impedance_pu(entry, pair, base_mva) for pair in range(3))
    legs = (z12 + z31 - z23) / 2, (z12 + z23 - z31) / 2, (z23 + z31 - z12) / 2
    v_pu, angle_deg = impedances.number(9, "VMSTAR", 1.0), impedances.number(10, "ANSTAR", 0.0)
    star = Bus(first.place, -first.place.line, LOAD_BUS, 0.0, v_pu, math.radians(angle_deg))
    branches = [
        branch(winding, star.number, 1 + 0j, z if abs(z) > _LEAST_LEG_PU else 1j * _LEAST_LEG_PU)
        for winding, z in enumerate(legs)
        if winding != _WINDING_OUT.get(status)
    ]
    return branches, [star]


def has_correction_table(entry: Sequence[Record], version: int) -> bool:
    """Whether a table makes the transformer's impedance depend on its tap."""
    table_at = 22 if version == 34 else 13
    return any(winding.integer(table_at, "TAB", 0) for winding in entry[2:])


def _ratio(first: Record, winding: Record, bus: Bus) -> complex:
    """A winding's turns, in per unit of its bus's voltage, with its phase shift."""
    units = first.code(4, "CW", range(1, 4))
    if units == 2:
        ratio = winding.positive(0, "WINDV", bus.base_kv) / _base_kv(winding, bus)
    else:
        ratio = winding.positive(0, "WINDV", 1.0) * (_rated(winding, bus) if units == 3 else 1.0)
    return cmath.rect(ratio, math.radians(winding.number(2, "ANG", 0.0)))


def _rated(winding: Record, bus: Bus) -> float:
    """A winding's nominal voltage over its bus's."""
    nominal_kv = winding.number(1, "NOMV", 0.0)
    return nominal_kv / _base_kv(winding, bus) if nominal_kv else 1.0


def _base_kv(winding: Record, bus: Bus) -> float:
    if bus.base_kv <= 0:
        raise winding.error(f"The winding is given in kV, but bus {bus.number} has no base kV.")
    return bus.base_kv


def _impedance_pu(entry: Sequence[Record], pair: int, base_mva: float) -> complex:
    """The impedance between two windings, on the system's base."""
    units, record = entry[0].code(5, "CZ", range(1, 4)), entry[1]
    r, x = record.number(3 * pair, "R", 0.0), record.number(3 * pair + 1, "X")
    own_mva = base_mva if units == 1 else record.positive(3 * pair + 2, "SBASE", base_mva)
    if units == 3:  # the load loss in W, and the magnitude
        r = r / 1e6 / own_mva
        x = _other_side(record, x, r, "The load loss is too large for the impedance.")
    if not (r or x):
        raise record.error("The transformer has no impedance.")
    return complex(r, x) * base_mva / own_mva


def _magnetising_pu(entry: Sequence[Record], bus: Bus, base_mva: float) -> complex:
    first = entry[0]
    given = first.pair(7, "MAG1", "MAG2")
    if first.code(6, "CM", range(1, 3)) == 1 or not given:
        return given
    # The no-load loss in W, and the exciting current on the first winding's own base.
    own_mva = entry[1].positive(2, "SBASE", base_mva)
    g = given.real / 1e6 / own_mva
    b = _other_side(first, given.imag or g, g, "The no-load loss is too large for the current.")
    return complex(g, -b) * own_mva / base_mva / _rated(entry[2], bus) ** 2


def _other_side(record: Record, hypotenuse: float, side: float, complaint: str) -> float:
    if hypotenuse < side:
        raise record.error(complaint)
    return math.sqrt(hypotenuse**2 - side**2)
