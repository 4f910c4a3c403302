"""What is particular to weather files: EPW, TMY3, NSRDB and PVGIS."""

import csv
import dataclasses
import datetime
import io
import math
import re

from gridgym.profiles import units
from gridgym.profiles.table import Column, Table

_GLOBAL = re.compile(r"ghi?|g\([hi]\)|global horizontal(?: irradiance| radiation)?", re.IGNORECASE)
_OTHER_SUN = re.compile(r"d[nh]i|gb\(n\)|h_sun|direct normal.*", re.IGNORECASE)
_NSRDB_ZONES = ("Time Zone", "Local Time Zone")
_EPW_MISSING_W_M2 = 9999


def read_table(lines: list[str]) -> Table | None:
    """Return an EPW or PVGIS JSON file's table, by way of pvlib, or None for any other file."""
    head = "\n".join(lines[:8])
    is_epw = re.match(r"(?is)location,.*\ndata periods,", head)
    if not is_epw and not head.lstrip().startswith("{"):
        return None
    try:
        from pvlib import iotools
    except ImportError as error:
        raise ImportError("This file needs pvlib: pip install 'gridgym-power[weather]'") from error
    text = "\n".join(lines)
    try:
        if not is_epw:
            read = iotools.read_pvgis_tmy if '"tmy_hourly"' in text else iotools.read_pvgis_hourly
            data = read(io.StringIO(text), pvgis_format="json", map_variables=False)[0]
            return dataclasses.replace(Table.from_pandas(data), preamble=text)
        data, site = iotools.read_epw(io.StringIO(text))
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise ValueError(f"The file is neither valid EPW nor PVGIS JSON ({error!r}).") from None
    data = data.drop(columns=["year", "month", "day", "hour", "minute"])
    sun = ["ghi", "dni", "dhi"]
    data[sun] = data[sun].mask(data[sun] >= _EPW_MISSING_W_M2)
    if re.search(r"Irradiance Time Offset|unknown,ECMWF/ERA", head):  # PVGIS's own EPW files
        # They are in UTC whatever zone they name, and the offset counts from the hour's end.
        offset = re.search(r"Time Offset \(h\): *(-?[\d.]+)", head)
        hours = math.floor(1 + float(offset[1])) if offset else 0
        data.index = data.index.tz_localize(None).shift(hours, "h")
        head = f"Longitude (decimal degrees): {site['longitude']}"
    return dataclasses.replace(Table.from_pandas(data, first_line=9), preamble=head)


def irradiance(table: Table, numeric: list[Column]) -> list[Column]:
    """Return the global irradiance if `table` is a weather file, which holds no power."""
    names = {column: units.without_unit(column.name) for column in numeric}
    is_weather = "latitude" in table.preamble.lower() or any(map(_OTHER_SUN.match, names.values()))
    has_power = any(re.search(r"(?i)^p$|power|load|demand", name) for name in names.values())
    return [c for c in numeric if is_weather and not has_power and _GLOBAL.fullmatch(names[c])]


def clocks(table: Table) -> tuple[float, datetime.tzinfo] | None:
    """Return the UTC offset of a PVGIS or NSRDB file's stamps in hours, and its site's zone."""
    longitude = r'(?:Longitude \(decimal degrees\)|"longitude"):[^\d-]*(-?\d+\.?\d*)'
    rows = csv.reader(table.preamble.split("\n")[:2], delimiter=table.separator)
    site = dict(zip(next(rows, []), next(rows, []), strict=False))
    if match := re.search(longitude, table.preamble):
        file_hours, site_hours = 0.0, float(round(float(match[1]) / 15))
    elif all(map(site.get, _NSRDB_ZONES)):
        file_hours, site_hours = (float(site[name].replace(",", ".")) for name in _NSRDB_ZONES)
    else:
        return None
    return file_hours, datetime.timezone(datetime.timedelta(hours=site_hours))
