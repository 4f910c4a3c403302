"""Which columns tell the time, and what their headings say about it."""

import datetime
import re
import zoneinfo
from collections.abc import Callable

from gridgym.profiles import units
from gridgym.profiles.cells import CLOCK
from gridgym.profiles.table import Column, Table

START = re.compile(r"\b(?:start\w*|begin\w*|from|von)\b")
END = re.compile(r"\b(?:end|ends|ending|he|to|ende|bis)\b")
UTC = re.compile(r"\b(?:utc|gmt)\b(?! 0?[1-9])")

_ZONES = {"cest": "Europe/Berlin", "eest": "Europe/Athens", "ept": "America/New_York"}
_ROLES = {  # of columns of numbers, by the words of their headings
    "year": r"year|yr|yyyy|jahr",
    "month": r"month|mo|mon|monat",
    "day": r"day|dy|day of month|tag",
    "doy": r"doy|day of year",
    "hour": r"(?:time |t )?(?:hours?|hrs?|h)(?: end\w*| beg\w*| of day| of year| h)?|he|stunde",
    "minute": r"(?:time|t) min|(?:time )?minutes?",
    "second": r"(?:time|t) s|(?:time )?(?:seconds?|secs?)",
    "date": r"(?:(?:unix|epoch|utc|local) ?)?(?:date|(?:date ?)?time ?(?:stamp)?|epoch|unix)"
    r"(?: (?:utc|local|start|end|ms))?|ts?|zeit|datum",
    "counter": r"index|idx|row|no|nr|n|(?:time ?)?step|interval|(?:settlement )?period",
}


def role_of(column: Column) -> str | None:
    """Return the part of the time that `column` tells: "clock" or a key of `_ROLES`."""
    if column.kind == "stamp":
        return "clock" if re.match(CLOCK, column.example, re.IGNORECASE) else "date"
    names = (column.words, units.without_unit(column.name).lower())
    roles = (role for name in names for role in _ROLES if re.fullmatch(_ROLES[role], name))
    role = next(roles, None)
    return role if column.kind == "number" or (column.kind, role) == ("text", "month") else None


def time_columns(table: Table, chosen: str | int | None) -> dict[str, Column]:
    """Return the column for each role, and as "utc" the one that repeats a local time in UTC."""
    roles = {}
    for role in ("clock", *_ROLES):
        found = [column for column in table.columns if role_of(column) == role]
        if chosen is not None and role == (role_of(table.find(chosen)) or "date"):
            found = [table.find(chosen)]
        found = _preferring(found, lambda column: column.kind == "stamp")
        found = _preferring(found, lambda column: ":" in column.example)
        found = _preferring(found, lambda column: not END.search(column.words))
        local = _preferring(found, lambda column: not UTC.search(column.words))
        local = _preferring(local, lambda column: "local" in column.words)
        if len(local) > 1 and role in ("date", "clock"):
            names = table.listed(found)
            raise ValueError(f"Several columns tell the time. Pass time_column= from: {names}.")
        if local:
            roles[role] = local[0]
        if role == "date" and len(found) == 2 and ":" in found[0].example:
            roles["utc"] = next(column for column in found if column not in local)
    return roles


def stated_zone(column: Column) -> datetime.tzinfo | None:
    """Return the local zone that a column of times has, or that its heading names."""
    names = [_ZONES[word] for word in column.words.split() if word in _ZONES]
    zone = zoneinfo.ZoneInfo(names[0]) if names else getattr(column.cells.dtype, "tz", None)
    return None if re.search(r"(?i)(utc|gmt)\W*$", str(zone)) else zone


def _preferring(columns: list[Column], is_better: Callable[[Column], bool]) -> list[Column]:
    return list(filter(is_better, columns)) or columns
