"""Reading the file's PVSystems and Storage."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.interpolate

from gridgym.core.arrays import Floats
from gridgym.feeder.access import Properties, edit, elements, select
from gridgym.feeder.circuit import Built
from gridgym.feeder.contexts import Context
from gridgym.feeder.equipment import Battery, Converter, Dispatch, Mode, Plant, Priority, Store
from gridgym.feeder.errors import FeederError
from gridgym.feeder.network import phase_pairs
from gridgym.feeder.reading.loads import rated_volts
from gridgym.feeder.reading.shapes import Shapes
from gridgym.feeder.series import CONSTANT, Series

_UNLIMITED = (
    "kva=1e12 kvarmax=1e12 kvarmaxabs=1e12 %cutin=0 %cutout=0 %pminnovars=0 %pminkvarmax=0 "
    "varfollowinverter=no effcurve=gridgym_one"
)
_PV_CONTROLS = ("InvControl.", "ExpControl.", "ESPVLControl.")
_STORAGE_CONTROLS = ("InvControl.", "StorageController.", "ESPVLControl.")


def define_ones(dss: Context) -> None:
    """Define a shape and a curve that are always 1. OpenDSS cannot take either off an element."""
    dss.Text.Command("New LoadShape.gridgym_one npts=1 interval=24 mult=[1]")
    dss.Text.Command("New XYCurve.gridgym_one npts=2 xarray=[0 1] yarray=[1 1]")


def darken(dss: Context, plant: Plant) -> None:
    """Make a PVSystem's irradiance its panels' kW, and unless it is autonomous its output too."""
    assert plant.element
    settings = "irradiance=0 p-tcurve=gridgym_one daily=gridgym_one yearly=gridgym_one"
    if not plant.is_autonomous:
        settings += f" pmpp=1 %pmpp=1e14 {_UNLIMITED} kvar=0"
    edit(dss, plant.element, settings)


def silence(dss: Context, battery: Battery) -> None:
    """Keep a Storage element in the circuit, and stop it from drawing or giving anything."""
    assert battery.element
    edit(dss, battery.element, "dispmode=external state=idling %idlingkw=0 kvar=0")


def read_plants(built: Built, shapes: Shapes) -> list[Plant]:
    """Read the enabled PVSystems, and leave them dark."""
    dss, read, plants = built.dss, Properties(built.dss), []
    is_autonomous = "PVSystem" not in built.circuit.held and _has(built, _PV_CONTROLS)
    derating = functools.cache(functools.partial(_derating, dss, shapes))
    for element in elements(dss, "PVSystem"):
        kw, kva, irradiance = map(read.number, ("pmpp", "kva", "irradiance"))
        cut_in_kw, cut_out_kw = kva * read.share("%cutin"), kva * read.share("%cutout")
        if cut_in_kw < cut_out_kw:
            raise FeederError(
                f"{element} has its %CutIn below its %CutOut, so between them OpenDSS switches it "
                "on and off at every look. Give both, with %CutIn no lower."
            )
        fields: dict[str, Any] = _connection(dss, element) | {
            "converter": _converter(read, kw),
            "most_kw": kw * read.share("%pmpp"),
            "has_vars_when_off": not read.flag("varfollowinverter"),
        }
        sun, efficiency, by_heat = shapes.followed(), read.word("effcurve"), read.word("p-tcurve")
        temperature = read.number("temperature")
        heat = shapes.followed("t") if by_heat else ""
        panel_kw = kw * irradiance * derating(by_heat, "", temperature).values[0]
        plant = Plant(
            **fields,
            kw=kw,
            irradiance=irradiance,
            sun=shapes.load_shape(sun).p,
            derating=derating(by_heat, heat, temperature),
            cut_in_kw=cut_in_kw,
            cut_out_kw=cut_out_kw,
            starts_on=bool(panel_kw >= cut_out_kw),
            efficiency=_curve(dss, efficiency) if efficiency else None,
            is_autonomous=is_autonomous,
        )
        if is_autonomous:
            darken(dss, plant)
        else:
            settings = f"pmpp=1 %pmpp=100 p-tcurve=gridgym_one {_UNLIMITED} irradiance="
            plant = _with_own_vars(dss, plant, settings + "0", settings + "1")
            darken(dss, plant)
        plants.append(plant)
    return plants


def read_batteries(built: Built, shapes: Shapes) -> list[Battery]:
    """Read the enabled Storage, and silence those that gridgym runs."""
    dss, read, batteries = built.dss, Properties(built.dss), []
    is_held = "Storage" in built.circuit.held
    for element in elements(dss, "Storage"):
        kw, kwh, mode = read.number("kwrated"), read.number("kwhrated"), read.word("dispmode")
        first_mode = Mode[read.word("state").upper()]
        dispatch = Dispatch(first_mode, kw * read.share("%discharge"), kw * read.share("%charge"))
        above, below, hour = map(
            read.number, ("dischargetrigger", "chargetrigger", "timechargetrig")
        )
        if mode == "default" and (above or below):
            dispatch = dispatch._replace(
                discharge_above=above, charge_below=below, charge_at_hour=hour
            )
        is_special = bool(
            read.word("effcurve")
            or read.number("%cutin")
            or read.number("%cutout")
            or has_own_law(read)
        )
        if is_special and is_held:
            raise FeederError(
                f"{element} cannot be an action: gridgym's batteries have no EffCurve, %CutIn, "
                "%CutOut, Balanced, LimitCurrent or grid-forming mode. Remove that setting."
            )
        is_run_by_others = mode in ("loadlevel", "price") or _has(built, _STORAGE_CONTROLS)
        battery = Battery(
            **_connection(dss, element),
            kw=kw,
            most_kw=kw * read.share("%kwrated"),
            converter=_converter(read, kw),
            store=Store(
                kwh,
                read.number("kwhstored"),
                read.share("%effcharge"),
                read.share("%effdischarge"),
                kwh * read.share("%reserve"),
                kw * read.share("%idlingkw"),
            ),
            dispatch=dispatch._replace(follows_level=mode == "follow"),
            is_autonomous=not is_held and (is_special or is_run_by_others),
            level=shapes.load_shape(shapes.followed()).p,
        )
        if not battery.is_autonomous:
            settings = (
                f"dispmode=external kwrated=1 %kwrated=100 {_UNLIMITED} state=idling %idlingkw="
            )
            battery = _with_own_vars(dss, battery, settings + "0", settings + "100")
            silence(dss, battery)
        batteries.append(battery)
    return batteries


def has_own_law(read: Properties) -> bool:
    """Whether the active inverter's current is something else than its power over its voltage."""
    is_forming = read.word("controlmode") == "gfm"
    return read.flag("balanced") or read.flag("limitcurrent") or is_forming


def _has(built: Built, kinds: tuple[str, ...]) -> bool:
    return any(control.startswith(kinds) for control in built.controls)


def _connection(dss: Context, element: str) -> dict[str, Any]:
    read, active = Properties(dss), dss.CktElement
    phases, is_delta = active.NumPhases(), read.word("conn") == "delta"
    is_impedance = read.number("model") == 2
    return {
        "name": element.partition(".")[2],
        "element": element,
        "bus": active.BusNames()[0].partition(".")[0].lower(),
        "branches": tuple(phase_pairs(active.NodeOrder(), phases, is_delta)),
        "rated_v": rated_volts(read.number("kv"), phases, is_delta),
        "is_lone_delta": is_delta and phases == 1,
        "limits": (1.0, 1.0) if is_impedance else (read.number("vminpu"), read.number("vmaxpu")),
    }


def _converter(read: Properties, kw: float) -> Converter:
    priority = Priority.WATTS if read.flag("wattpriority") else Priority.VARS
    return Converter(
        kva=read.number("kva"),
        most_kvar=read.number("kvarmax"),
        most_absorbed_kvar=read.number("kvarmaxabs"),
        no_vars_below_kw=kw * read.share("%pminnovars"),
        full_vars_from_kw=kw * read.share("%pminkvarmax"),
        priority=Priority.POWER_FACTOR if read.flag("pfpriority") else priority,
    )


def _with_own_vars(dss: Context, unit: Any, at_no_power: str, at_one_kw: str) -> Any:
    """Find whether a unit holds its kvar or its power factor, which no property tells."""
    read = Properties(dss)
    edit(dss, unit.element, at_no_power)
    kvar = read.number("kvar")
    edit(dss, unit.element, at_one_kw)
    kw = -1.0 if isinstance(unit, Battery) else 1.0
    converter = unit.converter._replace(kvar=kvar, kvar_per_kw=(read.number("kvar") - kvar) / kw)
    return dataclasses.replace(unit, converter=converter)


def _curve(dss: Context, name: str) -> tuple[Floats, Floats]:
    """Return the points of an XYCurve, at least two of them."""
    curve = select(dss.XYCurves, name)
    x, y = np.array(curve.XArray()), np.array(curve.YArray())
    if len(x) == 1:
        return np.array([0.0, 1.0]), y.repeat(2)
    if (np.diff(x) <= 0).any():
        raise FeederError(f"XYCurve.{name} needs its x in rising order.")
    return x, y


def _derating(dss: Context, shapes: Shapes, curve: str, shape: str, temperature: float) -> Series:
    if not curve:
        return CONSTANT
    heat = shapes.other_shape("TShape", shape, "temp") if shape else Series(np.array([temperature]))
    lines = scipy.interpolate.make_interp_spline(*_curve(dss, curve), k=1)
    return dataclasses.replace(heat, values=lines(heat.values))
