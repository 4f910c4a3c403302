"""HYGOV: a hydro turbine with a rigid water column, and a governor with temporary droop."""

import math

from gridgym.dynamics.diagram.blocks import (
    lag,
    limit,
    require_positive,
    starting_at,
)
from gridgym.dynamics.diagram.diagram import Limits
from gridgym.dynamics.diagram.signals import Signal
from gridgym.dynamics.models.unit import Unit

# The head is (flow / gate)², which has no bound as the gate shuts.
_LEAST_GATE_PU, _MOST_HEAD_PU = 1e-3, 10.0


def hygov(
    unit: Unit,
    r: float,
    temporary_r: float,
    tr: float,
    tf: float,
    tg: float,
    velm: float,
    gmax: float,
    gmin: float,
    tw: float,
    at: float,
    dturb: float,
    qnl: float,
) -> Signal:
    require_positive(TEMPORARY_R=temporary_r, TR=tr, TF=tf, TW=tw, AT=at)
    diagram = unit.diagram
    water = diagram.state(start=unit.torque / at + qnl)
    command = diagram.state(start=water)
    wanted = diagram.hold(command, Limits(gmin, gmax, "GMIN and GMAX"))
    raw_error = starting_at(0.0, -unit.slip - r * wanted)
    error = lag(raw_error, tf)
    speed = ((raw_error - error) / tf + error / tr) / temporary_r
    diagram.drive(command, limit(speed, Limits(-velm, velm, "±VELM")))

    gate, flow = lag(wanted, tg), diagram.hold(water, Limits(0.0, math.inf))
    velocity = flow / diagram.clip(gate, low=_LEAST_GATE_PU)
    head = diagram.clip(velocity * velocity, high=_MOST_HEAD_PU)
    diagram.drive(water, (1 - head) / tw)
    return at * head * (flow - qnl) - dturb * gate * unit.slip
