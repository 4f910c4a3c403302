"""What is connected to a feeder's network, and what controls it."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

from gridgym.core.arrays import Complexes, Floats, Mask
from gridgym.feeder.network import GROUND, Branches, Nodes
from gridgym.feeder.series import CONSTANT, Series


@dataclass(frozen=True, eq=False)
class Loads:
    """The enabled loads, or the generators as negative loads, in OpenDSS's order."""

    names: tuple[str, ...]
    kva: Complexes  # at rated voltage, in the base case
    shaped_kva: Complexes  # the same where its series are 1
    series: tuple[tuple[Series, Series], ...]  # that its kW and its kvar follow
    fixed_kvar: Mask  # its model keeps the vars from following anything
    branches: Branches

    @property
    def has_shapes(self) -> bool:
        return any(kw is not CONSTANT for kw, _ in self.series)


class Priority(enum.IntEnum):
    """What an inverter keeps when its own setting asks for more than its rating."""

    VARS = 0
    WATTS = 1
    POWER_FACTOR = 2


class Converter(NamedTuple):
    """An inverter's limits, and the vars that it gives when left alone."""

    kva: float
    most_kvar: float = math.inf
    most_absorbed_kvar: float = math.inf
    no_vars_below_kw: float = 0.0
    full_vars_from_kw: float = 0.0
    priority: Priority = Priority.VARS
    kvar: float = 0.0
    kvar_per_kw: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Unit:
    """Something behind an inverter. Its power is split equally over its branches."""

    name: str
    bus: str
    branches: tuple[tuple[int, int], ...]  # pairs of the bus's conductors; 0 is ground
    kw: float
    converter: Converter
    rated_v: float  # across each branch
    limits: tuple[float, float] = (0.25, 4.0)  # of that voltage, beyond which it is an impedance
    is_lone_delta: bool = False  # see `LoadModel`
    element: str | None = None  # its full name, if the file defines it
    is_autonomous: bool = False  # OpenDSS works out its power, under a control of the file's

    @property
    def kva(self) -> float:
        return self.converter.kva

    def node_pairs(self, nodes: Nodes) -> list[tuple[int, int]]:
        """Return the nodes of each branch. A conductor that is not there counts as ground."""
        at = nodes.by_bus.get(self.bus, {})
        return [(at.get(a, GROUND), at.get(b, GROUND)) for a, b in self.branches]


@dataclass(frozen=True, eq=False, kw_only=True)
class Plant(Unit):
    """A solar plant. Its panels give `kw` × `irradiance` × the sun × `derating`."""

    most_kw: float
    irradiance: float = 1.0
    sun: Series = CONSTANT
    derating: Series = CONSTANT  # for temperature
    cut_in_kw: float = 0.0
    cut_out_kw: float = 0.0
    starts_on: bool = True
    has_vars_when_off: bool = True
    efficiency: tuple[Floats, Floats] | None = None  # against the panels' power over the kVA


class Mode(enum.IntEnum):
    """What a battery is doing. The value is the sign of its output."""

    CHARGING = -1
    IDLING = 0
    DISCHARGING = 1


class Dispatch(NamedTuple):
    """How a battery is run when left alone, from the level of its shape. 0 turns a trigger off."""

    first_mode: Mode = Mode.IDLING
    discharge_kw: float = 0.0
    charge_kw: float = 0.0
    follows_level: bool = False
    discharge_above: float = 0.0
    charge_below: float = 0.0
    charge_at_hour: float = 0.0


class Store(NamedTuple):
    """A battery's energy, and what it loses."""

    kwh: float
    first_kwh: float
    charge_efficiency: float
    discharge_efficiency: float
    reserve_kwh: float = 0.0
    idling_kw: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Battery(Unit):
    """A battery that gives or takes at most `most_kw`."""

    most_kw: float
    store: Store
    dispatch: Dispatch = Dispatch()  # noqa: RUF009
    level: Series = CONSTANT


class Pick(enum.IntEnum):
    """How a control makes one reading of several phases."""

    MEAN = 0
    HIGHEST = 1
    LOWEST = 2


class Meter(NamedTuple):
    """The voltage between two nodes, and the current into a conductor at the first, if any."""

    nodes: tuple[int, int]
    conductor: int | None = None


class Band(NamedTuple):
    """What a regulator aims for in one direction of flow, in volts on its relay."""

    centre_v: float
    width_v: float
    drop_ohm: complex  # of the line that it compensates for, per primary ampere
    plain_drop_ohm: float  # the same by magnitudes alone


class TapRule(NamedTuple):
    """The settings of a RegControl."""

    forward: Band
    reverse: Band
    pt_ratio: float
    local_pt_ratio: float
    rated_v: float
    limit_v: float
    pick: Pick
    sign: int  # −1 where the tap is on another winding than the one watched
    most_steps: int
    delay_s: float
    is_inverse_time: bool
    can_reverse: bool
    is_cogen: bool
    reverse_kw: float
    reverse_delay_s: float
    reverses_to_neutral: bool
    neutral_delay_s: float
    starts_reversed: bool


class Signal(enum.IntEnum):
    """What a CapControl switches on."""

    CURRENT = 0
    VOLTAGE = 1
    KVAR = 2
    TIME = 3
    POWERFACTOR = 4
    FOLLOW = 5


class BankRule(NamedTuple):
    """The settings of a CapControl."""

    signal: Signal
    on: float
    off: float
    pt_ratio: float
    ct_ratio: float
    voltage_pick: Pick
    current_pick: Pick
    has_override: bool
    lowest_v: float
    highest_v: float
    least_kvar_share: float
    on_delay_s: float
    off_delay_s: float
    dead_time_s: float


@dataclass(frozen=True, eq=False)
class Control:
    """A RegControl or CapControl.

    Attributes:
        position: Which of the grid's it moves.
        meters: What it reads, phase by phase.
        second_meters: A regulator's own winding, or the voltages of a capacitor's override.
        power_meters: The conductors over which it sums the power.
        series: What a capacitor follows.
    """

    name: str
    position: int
    rule: TapRule | BankRule
    meters: tuple[Meter, ...]
    second_meters: tuple[Meter, ...]
    power_meters: tuple[Meter, ...]
    series: Series = CONSTANT

    @property
    def all_meters(self) -> tuple[Meter, ...]:
        return self.meters + self.second_meters + self.power_meters
