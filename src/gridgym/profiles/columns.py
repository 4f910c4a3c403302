"""Which columns tell the time, and which one holds the values."""

import itertools
import re
import unicodedata
from collections.abc import Callable

from gridgym.core import validation
from gridgym.profiles import units, weather
from gridgym.profiles.cells import CLOCK, Kind
from gridgym.profiles.resampling import USUAL_STEPS_PER_DAY
from gridgym.profiles.table import Column, Table

_MOST_NAMES_LISTED = 12
_TIME_OF_DAY = re.compile(rf"(?:{CLOCK}).*|(?:h|he|hr|hour)[ _]?\d\d?", re.IGNORECASE)

# Headings of numeric columns that tell the time, in lower case and with single spaces.
_TIME_HEADINGS = {
    "year": r"year|yr|yyyy|jahr",
    "month": r"month|mo|mon|monat",
    "day": r"day|dy|doy|day of (?:month|year)|tag",
    "hour": r"(?:time |t )?(?:hours?|hrs?|h)(?: ending| beginning| of day| of year)?|he|stunde",
    "minute": r"(?:time|t) min|(?:time )?minutes?",
    "second": r"(?:time|t) s|(?:time )?(?:seconds?|secs?)",
    "serial": r"(?:(?:unix|epoch|utc|local) ?)?(?:date|(?:date ?)?time ?(?:stamp)?|epoch|unix)"
    r"(?: (?:utc|local|start|end|ms))?|ts?|zeit|datum",
    "counter": r"index|idx|row|no|nr|n|(?:time ?)?step|interval|(?:settlement )?period",
}


def time_columns(table: Table) -> dict[str, Column]:
    """Return the first column for each role: "date", "clock" and the keys of `_TIME_HEADINGS`."""
    roles: dict[str, Column] = {}
    local_first = sorted(table.columns, key=lambda column: "local" not in column.name.lower())
    for column in local_first:
        if role := _role(column):
            roles.setdefault(role, column)
    return roles


def value_columns(table: Table, wanted: str | int | None) -> list[Column]:
    """Return the column with the values, or all of them if each row holds a whole day."""
    if isinstance(wanted, str):
        return [_named(table.columns, wanted)]
    if wanted is not None:
        return [table.columns[validation.integer("column", wanted, at_most=len(table.columns) - 1)]]
    return _day_across(table) or [_default_column(table)]


def _day_across(table: Table) -> list[Column]:
    """Return the columns of a table with a day to the row: a lone row, or one headed by times."""
    numeric = [column for column in table.columns if column.kind is Kind.NUMBER]
    if len(table.body) > 1 or any(column.name for column in numeric):
        numeric = [column for column in numeric if _TIME_OF_DAY.fullmatch(column.name)]
    return numeric if len(numeric) in USUAL_STEPS_PER_DAY else []


def _default_column(table: Table) -> Column:
    """Return the only numeric column, or a weather file's irradiance."""
    numeric = [c for c in table.columns if c.kind is Kind.NUMBER and not _role(c)]
    if len(numeric) > 1 and not numeric[0].name and _counts_rows(numeric[0]):
        del numeric[0]
    if len(numeric) == 1:
        return numeric[0]
    if not numeric:
        raise ValueError(f"No column holds numbers besides the time: {_listed(table.columns)}.")
    if irradiance := weather.irradiance_column(table, numeric):
        return irradiance
    raise ValueError(f"Several columns hold numbers. Pass column= as one of: {_listed(numeric)}.")


def _role(column: Column) -> str | None:
    if column.kind is Kind.STAMP and column.sample:
        return "clock" if re.match(CLOCK, column.sample[0], re.IGNORECASE) else "date"
    if column.kind is not Kind.NUMBER:
        return None
    for name in (column.name, units.without_unit(column.name)):
        words = " ".join(re.findall(r"[^\W_]+", name.lower()))
        for role, pattern in _TIME_HEADINGS.items():
            if re.fullmatch(pattern, words):
                return role
    return None


def _counts_rows(column: Column) -> bool:
    """Tell whether the column only numbers the rows, as an index saved by pandas or R does."""
    if not all(cell.isdecimal() for cell in column.sample):
        return False
    counts = [int(cell) for cell in column.sample]
    return len({b - a for a, b in itertools.pairwise(counts)}) == 1 and counts[0] <= 1 < counts[-1]


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _named(columns: list[Column], wanted: str) -> Column:
    spellings: list[Callable[[Column], list[str]]] = [
        lambda column: [column.name, *column.headings[:1]],
        lambda column: column.headings,
        lambda column: [units.without_unit(column.name)],
    ]
    for names_of in spellings:  # from the most exact to the most lenient
        matches = [c for c in columns if _key(wanted) in map(_key, filter(None, names_of(c)))]
        if len(matches) == 1:
            return matches[0]
        if matches:
            places = " or ".join(str(column.index) for column in matches)
            raise ValueError(f"Several columns are called {wanted!r}. Pass column={places}.")
    if names := [column.name for column in columns if column.name]:
        raise ValueError(validation.unknown("column", wanted, names))
    raise ValueError(
        f"No column is called {wanted!r}: the table has no headings. Pass its position, from 0."
    )


def _listed(columns: list[Column]) -> str:
    names = [repr(column.name or column.index) for column in columns]
    more = ", ..." if len(names) > _MOST_NAMES_LISTED else ""
    return ", ".join(names[:_MOST_NAMES_LISTED]) + more
