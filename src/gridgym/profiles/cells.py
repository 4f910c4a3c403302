"""What cells of text hold: their kind by their looks, and numbers with either decimal mark."""

import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

CLOCK = r"\d\d?(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]m"

_MISSING = r"|-+|\?|nan?|n/[ae]|null|none|#n/a|#[a-z/0]+[!?]"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? "
_DATES = (
    r"\d{1,4}[-/]\d\d?(?!\d)|(?:\d\d?|\d{4})\. ?\d\d?\.",  # 2024-01-31, 1/31, 31.01.2024
    rf"\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}|{_MONTH}[-/ ]\d\d?(?!\d)",  # 31 Jan, Jan 31
    r"\d{8}[:t _]\d\d|\d{4}[年년]|\d\d?\.? \w+\.? \d{4}",  # 20240131:0010, 31. März 2024
)
_STAMP = rf"(?:{_WEEKDAY})?(?:{'|'.join(_DATES)}|{CLOCK}).*"
# Looser than what can be read, so that "12 kW" is reported rather than passed over as a label.
_NUMBER = r"[-+−(]?(?:[.,]?\d[\d.,'’ ]*(?:e[-+−]?\d+)?|inf(?:inity)?)[-)]? ?(?:[km]?wh?|%)?"
_KINDS = re.compile(rf"(?i)(?P<missing>{_MISSING})|(?P<stamp>{_STAMP})|(?P<number>{_NUMBER})")
_GROUPING = {".": ",'’ ", ",": ".'’ "}  # of thousands, by the decimal mark


def refuse(rows: pd.Series, complaint: str, cells: pd.Series | None = None) -> None:
    """Refuse the first of the `rows` that is true, by its line and perhaps its cell."""
    if rows.any():
        cell = "" if cells is None else f": {cells.iloc[rows.argmax()]!r}"
        raise ValueError(f"Line {rows.idxmax()}{cell} {complaint}.")


def spread[T](rows: Sequence[T]) -> Sequence[T]:
    """Return at most 200 of `rows`. The stride is odd, since two kinds may alternate."""
    return rows[:: len(rows) // 100 | 1]


def kind_of(cell: str) -> str:
    """Return "missing", "stamp", "number" or "text"."""
    match = _KINDS.fullmatch(unicodedata.normalize("NFKC", cell).strip())
    return str(match.lastgroup) if match else "text"


def usual_kind(cells: Iterable[str]) -> str:
    """Return the commonest kind among the cells that are filled."""
    kinds = [kind for kind in map(kind_of, cells) if kind != "missing"]
    return statistics.mode(kinds or ["missing"])


def joined(cells: Iterable[str]) -> str:
    """Return one text in lower case, with a line break before each cell: it is quick to search."""
    text = unicodedata.normalize("NFKC", "\n" + "\n".join(cells))
    return text.replace("−", "-").lower()


def is_number(text: str) -> bool:
    """Tell whether `text` is one number, with either decimal mark."""
    return any(_count_numbers(joined([text]), mark) for mark in _GROUPING)


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return the decimal mark that a sample of a table's numbers shows, if it shows one."""
    text = joined(cells)
    marks = [mark for mark in _GROUPING if _count_numbers(text, mark) == text.count("\n")]
    if len(marks) == 1:
        return marks[0]
    # Points group thousands only beside semicolons, or where smaller numbers have none.
    has_whole = separator != "," and re.search(r"(?m)^ *-?[1-9]\d\d? *$", text)
    may_group = "," in text or separator == ";" or has_whole
    return "." if "." in text and not may_group else None


def read_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Return the cells' values, with NaN for those that are marked as missing."""
    if cells.dtype.kind in "fiu":
        numbers = cells.astype(float)
        refuse(np.isinf(numbers), "is not a finite number")
        return numbers
    text = joined(cells.tolist())
    counts = {mark: _count_numbers(text, mark) for mark in decimal or _GROUPING}
    rest = cells.iloc[max(counts.values()) :]
    refuse(rest.notna(), "is not a finite number, written like those above it", rest)
    mark, *rivals = (mark for mark in counts if counts[mark] == len(cells))
    if rivals:
        advice = 'may have decimals or thousands. Pass decimal="." or decimal=","'
        refuse(cells.str.contains("[.,]"), advice, cells)
    plain = text.translate(str.maketrans(mark, ".", _GROUPING[mark]))
    plain = re.sub(rf"(?m)\n(?!-?\d)(?:{_MISSING})$", "\nnan", plain)
    return pd.Series(np.array(plain.split("\n")[1:], float), cells.index)


def _count_numbers(text: str, mark: str) -> int:
    """Count the first lines that are missing, or numbers with the decimal `mark`."""
    whole = rf"\d*+|[1-9]\d?\d?(?:[{_GROUPING[mark]}]\d{{3}})+"
    number = rf"[-+]?(?=[{mark}]?\d)(?:{whole})(?:[{mark}]\d*+|)(?:e[-+]?\d+|)"
    misfit = re.search(rf"(?m)\n(?! *+(?:{number}|{_MISSING}) *+$)", text)
    return text.count("\n", 0, misfit.start() if misfit else None)
