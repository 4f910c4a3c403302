"""Reading the RegControls and CapControls that the native engine can run."""

import numpy as np

from gridgym.feeder.access import Properties, phasors, select
from gridgym.feeder.circuit import Built
from gridgym.feeder.contexts import Context
from gridgym.feeder.equipment import Band, BankRule, Control, Meter, Pick, Signal, TapRule
from gridgym.feeder.network import GROUND, Element, Grid, Nodes
from gridgym.feeder.reading.loads import rated_volts
from gridgym.feeder.reading.shapes import Shapes

_PICKS = {"avg": Pick.MEAN, "max": Pick.HIGHEST, "min": Pick.LOWEST}
_UNSET_POWER_FACTORS = {"onsetting": 0.95, "offsetting": 1.05}


def reversed_regulators(built: Built) -> set[str]:
    """Name the RegControls that are in reverse. OpenDSS does not tell, but the power flow does."""
    dss, read, names = built.dss, Properties(built.dss), set()
    for name in built.controls:
        dss.Circuit.SetActiveElement(name)
        if name.startswith("RegControl.") and (read.flag("reversible") or read.flag("cogen")):
            winding, threshold_kw = int(read.number("winding")), read.number("revthreshold")
            dss.Circuit.SetActiveElement(f"Transformer.{read.word('transformer')}")
            back_kw = phasors(dss.CktElement.TotalPowers())[winding - 1 :][:1].real.sum()
            has_reversed = name.partition(".")[2] in built.reversed
            if back_kw > (-threshold_kw if has_reversed else threshold_kw):
                names.add(name)
    return names


def read_controls(
    built: Built, nodes: Nodes, grid: Grid, shapes: Shapes, in_reverse: set[str]
) -> list[Control]:
    """Read those that watch the linear network, and move a regulator or bank that it can move."""
    controls = []
    for name in built.controls:
        built.dss.Circuit.SetActiveElement(name)
        if name.startswith("RegControl."):
            controls.append(_tap_control(built, name, nodes, grid, name in in_reverse))
        elif name.startswith("CapControl."):
            controls.append(_bank_control(built.dss, name, nodes, grid, shapes))
    return [control for control in controls if control]


def moved_positions(built: Built) -> dict[str, int]:
    """Return the position that each RegControl and CapControl moves."""
    dss, read, positions = built.dss, Properties(built.dss), built.positions
    places: list[object] = [*positions.windings, *positions.capacitors]
    moved: dict[str, object] = {}
    for name in built.controls:
        dss.Circuit.SetActiveElement(name)
        if name.startswith("RegControl."):
            moved[name] = read.word("transformer"), int(read.number("tapwinding"))
        elif name.startswith("CapControl."):
            moved[name] = read.word("capacitor")
    return {name: places.index(place) for name, place in moved.items() if place in places}


def _tap_control(
    built: Built, name: str, nodes: Nodes, grid: Grid, in_reverse: bool
) -> Control | None:
    dss, read = built.dss, Properties(built.dss)
    transformer, bus, phase = map(read.word, ("transformer", "bus", "ptphase"))
    winding, tapped = int(read.number("winding")), int(read.number("tapwinding"))
    if (transformer, tapped) not in built.positions.windings:
        return None
    element = grid.elements[f"transformer.{transformer}"]
    forward, reverse = (
        _band(read, "vreg band r x ldc_z"),
        _band(read, "revvreg revband revr revx rev_z"),
    )
    # The forward settings say which kind of compensation applies, in both directions.
    if bus or not (forward.drop_ohm or forward.plain_drop_ohm):
        forward, reverse = (Band(*band[:2], 0j, 0.0) for band in (forward, reverse))
    elif forward.plain_drop_ohm:
        forward, reverse = (band._replace(drop_ohm=0j) for band in (forward, reverse))
    else:
        reverse = reverse._replace(plain_drop_ohm=0.0)
    rule = TapRule(
        forward,
        reverse,
        pt_ratio=read.number("remoteptratio" if bus else "ptratio"),
        local_pt_ratio=read.number("ptratio"),
        rated_v=0.0,
        limit_v=read.number("vlimit"),
        pick=_PICKS.get(phase, Pick.HIGHEST),
        sign=1 if tapped == winding else -1,
        most_steps=int(read.number("maxtapchange")),
        delay_s=read.number("delay"),
        is_inverse_time=read.flag("inversetime"),
        can_reverse=not bus and (read.flag("reversible") or read.flag("cogen")),
        is_cogen=read.flag("cogen"),
        reverse_kw=read.number("revthreshold"),
        reverse_delay_s=read.number("revdelay"),
        reverses_to_neutral=read.flag("revneutral"),
        neutral_delay_s=read.number("tapdelay"),
        starts_reversed=in_reverse and not bus,
    )
    select(dss.Transformers, transformer).Wdg(winding)
    is_delta = dss.Transformers.IsDelta()
    rule = rule._replace(rated_v=rated_volts(dss.Transformers.kV(), element.phases, is_delta))
    returns = _returns(dss, element, winding, is_delta)
    at, first = (
        element.nodes[winding - 1],
        element.first_conductor + (winding - 1) * element.nodes.shape[1],
    )
    own = [Meter((at[i], at[returns[i]]), first + i) for i in range(element.phases)]
    meters = _picked(own, phase)
    if bus:
        remote = [*_bus_nodes(nodes, bus, 1), GROUND]
        meters = (Meter((remote[0], remote[1] if is_delta else GROUND)),)
    position = built.positions.windings.index((transformer, tapped))
    power_meters = _conductors(element, winding) if rule.can_reverse else ()
    return Control(name, position, rule, meters, tuple(own[:1]) if bus else (), power_meters)


def _band(read: Properties, names: str) -> Band:
    centre_v, width_v, r_v, x_v, z_v = map(read.number, names.split())
    ct_a = read.number("ctprim")
    return Band(centre_v, width_v, complex(r_v, x_v) / ct_a, z_v / ct_a)


def _returns(dss: Context, element: Element, winding: int, is_delta: bool) -> list[int]:
    """Return the conductor at the other end of each phase of the active transformer's winding."""
    phases = element.phases
    if not is_delta or phases == 1:
        return [phases] * phases
    # A delta runs backward where that makes a wye on its other side lag, as ANSI has it.
    read = Properties(dss)
    connections, kvs = read.words("conns")[:2], read.numbers("kvs")[:2]
    is_high_delta = connections[int(kvs[0] < kvs[1])] == "delta"
    is_backward = len(set(connections)) == 2 and is_high_delta == (read.word("leadlag") == "lag")
    return [(phase + (-1 if is_backward else 1)) % max(phases, 3) for phase in range(phases)]


def _bank_control(
    dss: Context, name: str, nodes: Nodes, grid: Grid, shapes: Shapes
) -> Control | None:
    read = Properties(dss)
    capacitor, watched, bus = map(read.word, ("capacitor", "element", "vbus"))
    pt_phase, ct_phase, followed = map(read.word, ("ptphase", "ctphase", "controlsignal"))
    signal, terminal = Signal[read.word("type").upper()], int(read.number("terminal"))
    rule = BankRule(
        signal,
        on=_setting(dss, signal, "onsetting"),
        off=_setting(dss, signal, "offsetting"),
        pt_ratio=read.number("ptratio"),
        ct_ratio=read.number("ctratio"),
        voltage_pick=_PICKS.get(pt_phase, Pick.MEAN),
        current_pick=_PICKS.get(ct_phase, Pick.MEAN),
        has_override=read.flag("voltoverride") and signal != Signal.VOLTAGE,
        lowest_v=read.number("vmin"),
        highest_v=read.number("vmax"),
        least_kvar_share=read.share("pctminkvar"),
        on_delay_s=read.number("delay"),
        off_delay_s=read.number("delayoff"),
        dead_time_s=read.number("deadtime"),
    )
    if signal in (Signal.TIME, Signal.FOLLOW):  # which watch their own capacitor, whatever is said
        watched, terminal = f"capacitor.{capacitor}", 1
    banks = [bank.name if bank.is_orderly else None for bank in grid.banks]
    if capacitor not in banks or watched not in grid.elements:
        return None
    element, is_delta = grid.elements[watched], select(dss.Capacitors, capacitor).IsDelta()
    at = (
        _bus_nodes(nodes, bus, element.phases)
        if bus and rule.has_override
        else element.nodes[terminal - 1].tolist()
    )
    volts = [Meter((node, GROUND)) for node in at[: element.phases]]
    if is_delta and pt_phase not in _PICKS:
        after = at[1 : grid.elements[f"capacitor.{capacitor}"].phases] + at[:1]
        volts = [Meter(pair) for pair in zip(at, after, strict=False)]
    # OpenDSS reads a numbered phase's current at the first terminal.
    amps = _conductors(element, terminal if ct_phase in _PICKS else 1)[: element.phases]
    return Control(
        name,
        len(grid.regulators) + banks.index(capacitor),
        rule,
        _picked(list(amps), ct_phase) if signal == Signal.CURRENT else (),
        _picked(volts, pt_phase),
        _conductors(element, terminal) if signal in (Signal.KVAR, Signal.POWERFACTOR) else (),
        shapes.load_shape(followed if signal == Signal.FOLLOW else "").p,
    )


def _setting(dss: Context, signal: Signal, name: str) -> float:
    """Read a threshold. A power factor runs from 0 to 2, and above 1 where it leads."""
    value = Properties(dss).number(name)
    if signal != Signal.POWERFACTOR:
        return value
    if abs(value) > 1:
        return _UNSET_POWER_FACTORS[name]
    return 2 + value if value < 0 else value


def _picked(meters: list[Meter], phase: str) -> tuple[Meter, ...]:
    """Return the meter of a numbered phase, or else all of them."""
    if phase in _PICKS:
        return tuple(meters)
    return (meters[int(phase) - 1 if int(phase) <= len(meters) else 0],)


def _conductors(element: Element, terminal: int) -> tuple[Meter, ...]:
    at = element.nodes[terminal - 1].tolist()
    first = element.first_conductor + (terminal - 1) * len(at)
    return tuple(Meter((node, GROUND), first + index) for index, node in enumerate(at))


def _bus_nodes(nodes: Nodes, bus: str, count: int) -> list[int]:
    """Return the nodes that a bus's name lists, filled up with phases in order as OpenDSS does."""
    name, *listed = bus.split(".")
    conductors = [*map(int, listed), *np.arange(len(listed) + 1, count + 1).tolist()]
    return [nodes.by_bus.get(name, {}).get(conductor, GROUND) for conductor in conductors]
