"""What a cell of text holds, going by its looks."""

import re
import statistics
import unicodedata
from collections.abc import Iterable

CLOCK = r"\d\d?(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]m"
MISSING = r"|-+|\?|nan?|n/[ae]|null|none|#n/a|#[a-z/0]+[!?]"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? "
_DATES = (
    r"\d{1,4}[-/]\d\d?(?!\d)|(?:\d\d?|\d{4})\. ?\d\d?\.",  # 2024-01-31, 1/31, 31.01.2024
    rf"\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}|{_MONTH}[-/ ]\d\d?(?!\d)",  # 31 Jan, Jan 31
    r"\d{8}[:t _]\d\d|\d{4}[年년]|\d\d?\.? \w+\.? \d{4}",  # 20240131:0010, 31. März 2024
)
# Looser than what can be read, so that "12 kW" is reported rather than passed over as a label.
_KINDS = {
    "missing": MISSING,
    "stamp": rf"(?:{_WEEKDAY})?(?:{'|'.join(_DATES)}|{CLOCK}).*",
    "number": r"[-+−(]?(?:[.,]?\d[\d.,'’ ]*(?:e[-+−]?\d+)?|inf(?:inity)?)[-)]? ?(?:[km]?wh?|%)?",
}


def kind_of(cell: str) -> str:
    """Return "missing", "stamp", "number" or "text"."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    return next((kind for kind in _KINDS if re.fullmatch(_KINDS[kind], cell, re.I)), "text")


def usual_kind(cells: Iterable[str]) -> str:
    """Return the commonest kind among the cells that are filled."""
    kinds = [kind for kind in map(kind_of, cells) if kind != "missing"]
    return statistics.mode(kinds or ["missing"])
