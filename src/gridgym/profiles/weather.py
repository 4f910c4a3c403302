"""What is particular to weather files: EPW, TMY3, NSRDB and PVGIS."""

import datetime
import io
import math
import re

import pandas as pd

from gridgym.profiles.columns import Column, from_pandas
from gridgym.profiles.dates import HOUR
from gridgym.profiles.dialect import split
from gridgym.profiles.profile import without_unit
from gridgym.profiles.stamps import Stamps

_GLOBAL = re.compile(r"ghi?|g\([hi]\)|global horizontal(?: irradiance| radiation)?", re.IGNORECASE)
_OTHER_SUN = re.compile(r"d[nh]i|gb\(n\)|h_sun|direct normal.*", re.IGNORECASE)
_POWER = re.compile(r"^p$|power|load|demand", re.IGNORECASE)
_LONGITUDE = re.compile(r'(?:Longitude \(decimal degrees\)|"longitude"):[^\d-]*(-?\d+\.?\d*)')
_PVGIS_EPW = re.compile(r"(?s)(?=.*(?:Time Offset|unknown,ECMWF/ERA))LOCATION,(?:.*?,){6}(.*?),")
_NSRDB = re.compile(r'(?im)^(.*Time Zone.*([,;\t|])[ "]*Local Time Zone.*)\W*\n(.*)')
_EPW_MISSING_W_M2 = 9999


def needs_pvlib(text: str) -> bool:
    """Tell an EPW or a JSON file from a table."""
    return bool(re.match(r"(?i)\s*\{|location,(?:.*\n){1,7}data periods,", text))


def read_table(text: str) -> list[Column]:
    """Return the table of an EPW or a PVGIS JSON file."""
    try:
        from pvlib import iotools
    except ImportError as error:
        raise ImportError("This file needs pvlib: pip install 'gridgym-power[weather]'") from error
    try:
        if text.lstrip().startswith("{"):
            read = iotools.read_pvgis_tmy if '"tmy_hourly"' in text else iotools.read_pvgis_hourly
            data, _ = read(io.StringIO(text), pvgis_format="json", map_variables=False)
            return from_pandas(data, ".")
        data, _ = iotools.read_epw(io.StringIO(text))
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise ValueError(f"The file is neither valid EPW nor PVGIS JSON ({error!r}).") from None
    data = data.drop(columns=["year", "month", "day", "hour", "minute"])
    sun = ["ghi", "dni", "dhi"]
    data[sun] = data[sun].mask(data[sun] >= _EPW_MISSING_W_M2)
    if offset := re.search(r"Time Offset \(h\): *(-?[\d.]+)", text):  # PVGIS's, from the hour's end
        data = data.shift(math.floor(1 + float(offset[1])), "h")
    return from_pandas(data, ".", line=9)


def irradiance(numeric: list[Column], head: str) -> list[Column]:
    """Return the global irradiance if the columns are a weather file's, which holds no power."""
    names = {column: without_unit(column.name) for column in numeric}
    is_weather = "latitude" in head.lower() or any(map(_OTHER_SUN.match, names.values()))
    if not is_weather or any(map(_POWER.search, names.values())):
        return []
    return [column for column in numeric if _GLOBAL.fullmatch(names[column])]


def set_clock(stamps: Stamps, head: str) -> None:
    """Give the stamps of a PVGIS or NSRDB file their UTC offset and their site's zone."""
    # PVGIS's files are in UTC, whatever zone they name.
    if longitude := _LONGITUDE.search(head) or _PVGIS_EPW.match(head):
        file_hours, site_hours = 0.0, round(float(longitude[1]) / 15, 0)
    elif nsrdb := _NSRDB.search(head):
        file_hours, site_hours = _nsrdb_zones_hours(*nsrdb.groups())
    else:
        return
    stamps.offset = pd.Series(file_hours * HOUR, stamps.wall.index)
    stamps.zone = datetime.timezone(site_hours * HOUR)


def _nsrdb_zones_hours(names: str, separator: str, values: str) -> list[float]:
    site = zip(split(names.lower(), separator), split(values, separator), strict=False)
    zones = {name.strip(): value.replace(",", ".") for name, value in site}
    try:
        return [float(zones[name]) for name in ("time zone", "local time zone")]
    except KeyError, ValueError:
        raise ValueError(f"{values!r} lacks the Time Zone or the Local Time Zone.") from None
