"""What is particular to weather files: EPW, TMY3, NSRDB, PVGIS and Open-Meteo."""

import datetime
import io
import itertools
import math
import re

import pandas as pd

from gridgym.profiles.columns import Column, from_pandas
from gridgym.profiles.dates import HOUR, ZERO
from gridgym.profiles.dialect import split
from gridgym.profiles.profile import without_unit
from gridgym.profiles.stamps import Stamps
from gridgym.profiles.zones import zone_named

_GLOBAL = re.compile(r"ghi?|g\([hi]\)|global horizontal(?: irradiance| radiation)?", re.IGNORECASE)
_OTHER_SUN = re.compile(r"d[nh]i|gb\(n\)|h_sun|direct normal.*", re.IGNORECASE)
_POWER = re.compile(r"^p$|power|load|demand", re.IGNORECASE)
_LONGITUDE = re.compile(r'(?:Longitude \(decimal degrees\)|"longitude"):[^\d-]*(-?\d+\.?\d*)')
_PVGIS_EPW = re.compile(r"(?si)(?=.*(?:Time Offset|unknown,ECMWF/ERA))LOCATION,(?:.*?,){6}(.*?),")
_SITE_ROWS = re.compile(  # NSRDB's and Open-Meteo's: a row of names, and one of values
    r"(?im)^(.*?Latitude\W*?([,;\t|]).*(?:Local Time Zone|utc_offset_seconds).*)\W*\n(.+)"
)
_HOURS_MEAN = re.compile(r"(radiation|irradiance)(?!\w*instant)")  # in Open-Meteo's headings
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


def set_clock(stamps: Stamps, head: str, chosen: list[Column]) -> None:
    """Give the stamps of a weather file their UTC offset and their site's zone."""
    site = _site(head)
    # PVGIS's files are in UTC, whatever zone they name.
    if longitude := _LONGITUDE.search(head) or _PVGIS_EPW.match(head):
        offset = ZERO
        stamps.zone = datetime.timezone(round(float(longitude[1]) / 15) * HOUR)
    elif "utc_offset_seconds" in site:
        if "location_id" in site:
            raise ValueError("The file holds several sites, each on its own clock. Download one.")
        # Open-Meteo keeps the offset of the day of the download, unless it counts Unix time.
        seconds = _number(site, "utc_offset_seconds") if stamps.offset is None else 0
        offset = pd.Timedelta(seconds=seconds)
        stamps.zone = zone_named(site.get("timezone", ""))
        means = [column for column in chosen if _HOURS_MEAN.search(column.name)]
        if means and means != chosen:
            raise ValueError(f"Only {means} are stamped at the end of their step. Read them apart.")
        stamps.marks = "end" if means else "start"
    elif site:
        offset = _number(site, "time zone") * HOUR
        stamps.zone = datetime.timezone(_number(site, "local time zone") * HOUR)
    else:
        return
    stamps.offset = pd.Series(offset, stamps.wall.index)


def _site(head: str) -> dict[str, str]:
    if not (rows := _SITE_ROWS.search(head)):
        return {}
    names, values = split(rows[1].lower(), rows[2]), split(rows[3], rows[2])
    return dict(itertools.zip_longest(map(str.strip, names), values, fillvalue=""))


def _number(site: dict[str, str], name: str) -> float:
    try:
        return float(site[name].replace(",", "."))
    except KeyError, ValueError:
        raise ValueError(f"The rows that describe the site lack its {name}.") from None
