"""GENCLS: a constant voltage behind the raw file's source impedance."""

from gridgym.dynamics.models.unit import Unit

_LEAST_IMPEDANCE_PU = 1e-6j


def gencls(unit: Unit, h: float, d: float) -> None:
    """With H = 0 it is an infinite bus."""
    if h and not unit.generator.source_pu:
        raise ValueError(f"Its transient reactance is ZX, which is 0 in {unit.generator.place}.")
    unit.connect(unit.generator.source_pu or _LEAST_IMPEDANCE_PU)
    unit.turn(h, d, q_axis=unit.emf)
    unit.generate(1j * unit.diagram.frozen(abs(unit.emf)))
