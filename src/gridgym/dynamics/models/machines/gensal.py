"""GENSAL: salient poles, with one damper winding on the q axis."""

from gridgym.dynamics.diagram.blocks import lag, require_positive, saturation
from gridgym.dynamics.models.machines._windings import require_falling, two_windings
from gridgym.dynamics.models.unit import Unit


def gensal(
    unit: Unit,
    td1: float,
    td2: float,
    tq2: float,
    h: float,
    d: float,
    xd: float,
    xq: float,
    xd1: float,
    x2: float,
    xl: float,
    s10: float,
    s12: float,
) -> None:
    """Only the d axis saturates, with E'q."""
    require_positive(TD1=td1, TD2=td2, TQ2=tq2, H=h)
    require_falling("d", xd, xd1, x2, xl)
    unit.connect(complex(unit.generator.source_pu.real, x2))
    dq = unit.turn(h, d, q_axis=unit.emf + 1j * (xq - x2) * unit.current)
    emf, current = dq(unit.emf), dq(unit.current)

    direct = two_windings(emf.imag, current.real, xd, xd1, x2, xl, td2)
    unit.field_current = direct.excitation + saturation(direct.transient, (1.0, s10), (1.2, s12))
    unit.field = unit.diagram.unknown(start=unit.field_current)
    unit.diagram.drive(direct.transient, (unit.field - unit.field_current) / td1)
    unit.generate(lag((xq - x2) * current.imag, tq2) + 1j * direct.flux)
