"""GENROU: a round rotor, with two windings on each axis."""

from gridgym.dynamics.diagram.blocks import require_positive, saturation
from gridgym.dynamics.models.machines._windings import require_falling, two_windings
from gridgym.dynamics.models.unit import Unit


def genrou(
    unit: Unit,
    td1: float,
    td2: float,
    tq1: float,
    tq2: float,
    h: float,
    d: float,
    xd: float,
    xq: float,
    xd1: float,
    xq1: float,
    x2: float,
    xl: float,
    s10: float,
    s12: float,
) -> None:
    """Both axes saturate with the magnitude of the subtransient flux."""
    require_positive(TD1=td1, TD2=td2, TQ1=tq1, TQ2=tq2, H=h)
    require_falling("d", xd, xd1, x2, xl)
    require_falling("q", xq, xq1, x2, xl)
    diagram = unit.diagram
    unit.connect(complex(unit.generator.source_pu.real, x2))

    flux = diagram.clip(abs(unit.emf), low=0.1)
    d_saturation = (saturation(flux, (1.0, s10), (1.2, s12)) / flux).kept()
    q_saturation = d_saturation * ((xq - xl) / (xd - xl))
    dq = unit.turn(h, d, q_axis=unit.emf * (1 + q_saturation) + 1j * (xq - x2) * unit.current)
    emf, current = dq(unit.emf), dq(unit.current)

    direct = two_windings(emf.imag, current.real, xd, xd1, x2, xl, td2)
    unit.field_current = direct.excitation + d_saturation * direct.flux
    unit.field = diagram.unknown(start=unit.field_current)
    diagram.drive(direct.transient, (unit.field - unit.field_current) / td1)

    cross = two_windings(emf.real, -current.imag, xq, xq1, x2, xl, tq2)
    diagram.drive(cross.transient, -(cross.excitation + q_saturation * cross.flux) / tq1)
    unit.generate(cross.flux + 1j * direct.flux)
