"""IEEEG1: a steam turbine of up to four stages, with a valve of limited speed."""

from gridgym.dynamics.diagram.blocks import lag, lead_lag, limit, require_positive, starting_at
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit


def ieeeg1(
    unit: Unit,
    jbus: float,
    m: float,
    k: float,
    t1: float,
    t2: float,
    t3: float,
    uo: float,
    uc: float,
    pmax: float,
    pmin: float,
    t4: float,
    k1: float,
    k2: float,
    t5: float,
    k3: float,
    k4: float,
    t6: float,
    k5: float,
    k6: float,
    t7: float,
    k7: float,
    k8: float,
) -> Signal:
    """The even-numbered shares belong to a second shaft, and count only where there is one."""
    if jbus:
        raise ValueError(f"A second shaft, at bus {jbus:g}, is not modelled. Give each its own.")
    shares, diagram = k1 + k3 + k5 + k7, unit.diagram
    require_positive(T3=t3, **{"K1 + K3 + K5 + K7": shares})
    position = diagram.state(start=unit.torque / shares)
    valve = diagram.hold(position, Limits(pmin, pmax, "PMIN and PMAX"))
    demand = starting_at(position, -k * lead_lag(unit.slip, t2, t1))
    diagram.drive(position, limit((demand - valve) / t3, Limits(uc, uo, "UC and UO")))

    flow, torque = valve, 0 * valve
    for stage_s, share in ((t4, k1), (t5, k3), (t6, k5), (t7, k7)):
        flow = lag(flow, stage_s)
        torque += share * flow
    return torque
