"""The table in a text: its rows, between the titles above them and the totals below."""

import io
import itertools
import re
import statistics
from typing import Any

import pandas as pd

from gridgym.core import validation
from gridgym.profiles.cells import decimal_mark, kind_of, refuse, spread, usual_kind
from gridgym.profiles.columns import Column
from gridgym.profiles.dialect import MOST_COLUMNS, NOTE, find_separator, split
from gridgym.profiles.profile import ReadOptions
from gridgym.profiles.text import require_at_most

_MOST_LINES = 20_000_000
_MOST_HEADER_ROWS = 3  # groups, names and units
_HEAD_LINES = 200  # how far down the table may begin
_WRAPPED_CELL = re.compile(r'"(?<![^,;\t|\n]")[^"\n]*\n[^"]{0,1000}"(?![^,;\t|\n])')
_COMMENT = re.compile(r'\n(?:"?# .*|\t+(?=\n))')
_TOTAL = re.compile(r"\s*(total|sum|average|mean)s?\b", re.IGNORECASE)
_BARE_VALUE = re.compile(r"(?!total|sum)[^:#]*\d[.,]\d+", re.IGNORECASE)
_LED = ("value", "data", "lead alone")
_UNLED = ("numbers alone", "labelled numbers")


def find_table(text: str, options: ReadOptions) -> list[Column]:
    """Return the columns of the table in `text`."""
    if text[:9].upper() == "100,NEM12":
        raise ValueError("NEM12 meter files are not read. The nemreader package loads them.")
    require_at_most(_MOST_LINES, text.count("\n"), "lines")
    lines = _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")
    sample = _sample(lines)
    separator = options.separator or find_separator(sample, lines[:_HEAD_LINES])
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
        sample = _sample(lines)

    rows = [split(line, separator) for line in reversed(sample)]
    width = statistics.mode(map(len, rows))
    require_at_most(MOST_COLUMNS, width, "columns")
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    kinds = [usual_kind(cells) for cells in columns]
    numbers = {place: columns[place] for place in range(width) if kinds[place] == "number"}
    decimal = options.decimal or decimal_mark(itertools.chain(*numbers.values()), separator)

    head = [split(line, separator) for line in lines[:_HEAD_LINES]]
    start = _first_row([_judge(row, kinds) for row in head])
    while _is_footer(split(lines[-1], separator), kinds):
        lines.pop()
    header, width = _header(head[:start], width, separator)

    # pandas converts the decimals. Whole numbers stay text, since they may be labels or dates.
    floats = {place for place in numbers if decimal and decimal in "".join(numbers[place])}
    dtype = {place: object for place in range(width) if place not in floats}
    body = _read_body(lines, start, width, separator, dtype=dtype, decimal=decimal or ".")
    return [Column(body[place], [row[place] for row in header], decimal) for place in range(width)]


def _sample(lines: list[str]) -> list[str]:
    """Return lines with digits from all but the top, where titles could outvote a short table."""
    sample = [line for line in spread(list(filter(None, lines))) if re.search(r"\d", line)]
    if not sample:
        raise ValueError("The file holds no numbers." if any(lines) else "The file is empty.")
    return sample[len(sample) // 4 :]


def _judge(row: list[str], kinds: list[str]) -> str:
    """Tell what a row is. Data have a lead, which is their stamp or else their first number."""
    cells = [*row, *[""] * len(kinds)]
    lead = "stamp" if "stamp" in kinds else "number"
    has_lead = lead in kinds and kind_of(cells[kinds.index(lead)]) == lead
    has_numbers = any(kind == "number" == kind_of(cells[n]) for n, kind in enumerate(kinds))
    if lead == "number" and has_numbers and any(map(_TOTAL.match, row)):
        return "labelled numbers"
    if len(kinds) == 1 and _BARE_VALUE.fullmatch("".join(row)):
        return "value" if has_numbers else "lead alone"
    if has_lead:
        return "data" if has_numbers else "lead alone"
    filled = set(map(kind_of, row)) - {"missing"}
    if has_numbers:
        is_alone = filled == {"number"} and len(row) >= len(kinds)
        return "numbers alone" if is_alone else "labelled numbers"
    tops = {kind_of(cells[n]) for n, kind in enumerate(kinds) if kind in (lead, "number")}
    return "headings" if tops == {"text"} else "note" if filled else "empty"


def _first_row(head: list[str]) -> int:
    """Return where the data begin. Empty and spoilt rows count, so that none is lost unseen."""
    for index, row in enumerate(head):
        below = set(itertools.takewhile(lambda other: other not in _LED, head[index + 1 :]))
        # A title can look like data, but then headings follow it.
        is_title = "headings" in below if row == "data" else below - {"empty"}
        if row == "value" or (row in _LED and not is_title):
            break
    else:
        raise ValueError(f"No table of numbers begins in the first {_HEAD_LINES} lines.")
    above = [n for n in range(index) if head[n] != "empty"]
    if len(above) > 1 and head[above[-2]] == "headings" and head[above[-1]] in _UNLED:
        above.pop()
    return max(above, default=-1) + 1


def _is_footer(row: list[str], kinds: list[str]) -> bool:
    """Tell totals and notes from data. A row like ",12" or "ca. 12" stays, to be reported."""
    may_be_a_value = len(kinds) == 1 and not NOTE.search("".join(row))
    return not may_be_a_value and _judge(row, kinds) not in (*_LED, "numbers alone")


def _header(above: list[list[str]], width: int, separator: str) -> tuple[list[list[str]], int]:
    """Return the rows of headings among those `above` the data, lowest first, and their width."""
    rows = list(itertools.takewhile(any, reversed(above)))[:_MOST_HEADER_ROWS]
    if separator == " ":  # names with spaces in them cannot be told apart
        rows = [row[-width:] for row in rows if len(row) - (row[0] == "#") == width]
    elif rows and len(rows[0]) > 1:
        width = len(rows[0])
    return [row for row in rows if len(row) >= width], width


def _read_body(
    lines: list[str], start: int, width: int, separator: str, **conversion: Any
) -> pd.DataFrame:
    """Return the cells from `start` on, by line number, without empty rows and comments."""
    lines = lines[start:]
    validation.fits_in_memory("The table", 64.0 * len(lines) * width)
    line_numbers = pd.RangeIndex(len(lines)) + start + 1
    if not lines[0].strip(f'{separator}" -'):  # dashes under the headings stand for units
        lines[0] = ""
    places = range(width + 1)  # one more than the table has, to show the rows that spill over
    text = _COMMENT.sub("\n", "\n".join([separator.join(map(str, places)), *lines, ""]))
    if '"' in text:
        is_stray = pd.Series([line.count('"') % 2 for line in lines], line_numbers)
        refuse(is_stray, "has a stray quotation mark")
    body = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        usecols=places,
        na_values="",
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **conversion,
    )
    body.index, body.columns = line_numbers, places
    is_row = body.notna().any(axis=1)
    # Between spaces an empty cell leaves no trace, so a short row could be any column's.
    is_short = is_row & body[width - 1].isna() & (separator == " ")
    refuse(
        body[width].notna() | is_short,
        f"does not have the table's {width} columns. Numbers with commas in them need quotes, or"
        " semicolons between the columns",
    )
    # A bare column's empty lines are missing values, unless it is complete without them.
    is_complete = is_row.sum() % 24 == 0 and len(lines) % 24 != 0
    is_double_spaced = not (is_row & is_row.shift(fill_value=False)).any()
    has_holes = width == 1 and not (is_complete or is_double_spaced)
    return body[is_row | has_holes]
