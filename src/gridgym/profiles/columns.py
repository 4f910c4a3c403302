"""A table's columns, and what their headings say."""

import re
import unicodedata

import pandas as pd

from gridgym.core import validation
from gridgym.profiles.cells import CLOCK, decimal_mark, read_numbers, spread, usual_kind
from gridgym.profiles.profile import without_unit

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
_UNIT_ALONE = re.compile(
    r"[(\[].*[)\]]|[kmg]?(?:wh?|va|varh?)(?:/.+)?|p\.?u\.?|[-%va]|(?:°|deg ?)?[cf]|m/s|units?"
    r"|avg|smp|[dmy]+[-/.][dmy]+.*|hh:mm.*",
    re.IGNORECASE,
)


class Column:
    """One column of a table.

    Attributes:
        cells: Numbers, times or text, by line number. Its name is the column's position.
        name: The heading, with its unit.
        aliases: Whatever else the column may be called.
        words: The name as plain words.
        kind: What most of the cells look like.
        example: One of the cells, and no midnight if it can be helped: spreadsheets leave it out.
        role: The part of the time that the column tells: "clock", a key of `_ROLES`, or None.
    """

    def __init__(self, cells: pd.Series, headings: list[str], decimal: str | None) -> None:
        headings = [heading.strip("# \t") for heading in headings]
        self.cells = cells if cells.dtype.kind in "Mfiu" else cells.astype(object).fillna("")
        self.name = _with_unit(list(filter(None, headings)))
        self.aliases = [without_unit(self.name), *headings]
        self.words = plain_words(self.name)
        sample = list(map(str, spread(self.cells.array)))
        self.kind = "number" if cells.dtype.kind in "fiu" else usual_kind(sample)
        self.example = max(sample[len(sample) // 2 :][:3], key=len).strip()
        self.role = self._role()
        self._decimal = decimal

    def __repr__(self) -> str:
        return repr(self.name or self.cells.name)

    def numbers(self) -> pd.Series:
        """Return the cells' values, with NaN for those that are marked as missing."""
        return read_numbers(self.cells, self._decimal)

    def _role(self) -> str | None:
        if self.kind == "stamp":
            return "clock" if re.match(CLOCK, self.example, re.IGNORECASE) else "date"
        for name in (self.words, without_unit(self.name).lower()):
            for role, words in _ROLES.items():
                if re.fullmatch(words, name):
                    is_fit = self.kind == "number" or (self.kind, role) == ("text", "month")
                    return role if is_fit else None
        return None


def plain_words(text: str) -> str:
    """Return "end time utc" for "EndTime (UTC)"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def _with_unit(headings: list[str]) -> str:
    """Return the first of `headings` that is more than a unit, with the units listed before it."""
    for row, heading in enumerate(headings):
        if not _UNIT_ALONE.fullmatch(heading):
            return heading + "".join(f" ({unit.strip('()[]')})" for unit in headings[:row][::-1])
    return " ".join(reversed(headings))


def from_pandas(data: pd.Series | pd.DataFrame, decimal: str | None, line: int = 1) -> list[Column]:
    """Return the columns of `data`, and after them its index. Its first row is on `line`."""
    if data.empty:
        raise ValueError("There are no values.")
    frame = data.to_frame(data.name or "") if data.ndim == 1 else data
    index = frame.index.to_frame().rename(columns={0: "index"})
    table = []
    for place, (name, cells) in enumerate([*frame.items(), *index.items()]):
        mark = decimal
        if cells.dtype.kind == "m":
            name, cells = "seconds", cells.dt.total_seconds()
        elif cells.dtype.kind not in "Mfiu":
            cells = cells.astype(str).fillna("")
            mark = decimal or decimal_mark(spread(cells.array), ",")
        cells = pd.Series(cells.array, pd.RangeIndex(len(frame)) + line, name=place)
        table.append(Column(cells, [str(name)], mark))
    return table


def find(table: list[Column], wanted: str | int) -> Column:
    """Return the column at a position, or with a heading in any case and with any unit."""
    if not isinstance(wanted, str):
        return table[validation.integer("column", wanted, at_most=len(table) - 1)]
    folded = _folded(wanted)
    found = [column for column in table if folded == _folded(column.name)]
    found = found or [column for column in table if folded in map(_folded, column.aliases)]
    if len(found) > 1:
        places = [column.cells.name for column in found]
        raise ValueError(f"Several columns are called {wanted!r}. Pass one of {places}.")
    if not found:
        complaint = validation.unknown("column", wanted, [column.name for column in table])
        raise ValueError(f"{complaint} A position, from 0, does as well.")
    return found[0]


def _folded(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).casefold().split()
