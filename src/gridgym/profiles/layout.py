"""Finding the table in a text: below its titles, above its totals and notes."""

import csv
import io
import itertools
import re
import statistics

import numpy as np
import pandas as pd

from gridgym.core import validation
from gridgym.profiles import units
from gridgym.profiles.cells import kind_of, usual_kind
from gridgym.profiles.numerals import is_number
from gridgym.profiles.table import Column, Table

_HEAD_LINES = 200  # how far down the table may begin
_MOST_COLUMNS = 20_000
_NOTE = re.compile(r"^\D*$|^#|:|total|sum|average|mean", re.IGNORECASE)


def find_table(lines: list[str], separator: str | None) -> Table:
    """Return the table that `lines` hold."""
    if lines[0].upper().startswith("100,NEM12"):
        raise ValueError("NEM12 meter files are not read. The nemreader package loads them.")
    sample = [line for line in lines[:: len(lines) // 200 | 1] if re.search(r"\d", line)]
    if not sample:
        raise ValueError("The file holds no numbers." if any(lines) else "The file is empty.")
    sample = sample[len(sample) // 4 :]  # in a short file, titles could outvote the data
    separator = separator or _separator(sample, lines[:_HEAD_LINES])
    if separator == " ":
        lines, sample = ([" ".join(line.split()) for line in part] for part in (lines, sample))

    def split(line: str) -> list[str]:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))

    rows = [split(line) for line in reversed(sample)]
    if (width := statistics.mode(map(len, rows))) > _MOST_COLUMNS:
        raise ValueError(f"A row has {width:,} cells. The limit is {_MOST_COLUMNS:,}.")
    kinds = [usual_kind(row[n] for row in rows if len(row) == width) for n in range(width)]
    head = [split(line) for line in lines[:_HEAD_LINES]]
    start, stop = _first_data_row(head, kinds), len(lines)
    while stop > start + 1 and _is_footer(split(lines[stop - 1]), kinds):
        stop -= 1

    header = list(itertools.takewhile(any, reversed(head[:start])))[:3]  # units, names, groups
    if separator == " ":  # names with spaces in them cannot be told apart
        header = [row[row[0] == "#" :] for row in header if len(row) - (row[0] == "#") == width]
    elif header and len(header[0]) > 1:
        width = len(header[0])
    body = _read_body(lines[start:stop], start + 1, separator, width)
    columns = []
    for place, kind in enumerate((kinds + ["missing"] * width)[:width]):
        headings = tuple(row[place].strip("# \t") for row in header if len(row) >= width)
        columns.append(Column(units.with_unit(headings), kind, body[place], headings))
    return Table(columns, "\n".join(lines[:start]), separator)


def _separator(sample: list[str], head: list[str]) -> str:
    """Return what separates the columns. A bare column gets a mark that it does not hold."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|, ")  # a comma may be a decimal mark beside any of the first
    typical = re.sub(r'"[^"]*"', "0", sample[len(sample) // 2]).strip(" ")
    found = sniffer.sniff(f"{typical[:2000]} ", "".join(sniffer.preferred)).delimiter
    rows = [line.strip() for line in sample if not _NOTE.search(line)]
    is_bare = sum(map(is_number, rows)) > 0.9 * len(rows)
    if is_bare or (found == " " and " " not in typical):
        return "," if found == "," and _are_pairs(rows, head) else ";"
    words = [word for word in typical.split() if "," in word]
    if found == "," and " " in typical and all(is_number(w) and w[-1] != "," for w in words):
        return " "  # the commas are inside numbers
    return found


def _are_pairs(rows: list[str], head: list[str]) -> bool:
    """Tell "3,5" the two cells from "3,5" the number."""
    numbers = [*rows, *(line.strip() for line in head if "," in line and is_number(line))]
    if not all(re.fullmatch(r"\d+,(?!0\d)[-\d.e]+", line) for line in numbers):
        return False  # two columns would have a comma on every line, and no "05" after it
    rises = np.diff([int(row.partition(",")[0]) for row in rows])
    if len(rises) and np.median(rises) > 0 and np.mean(rises == np.median(rises)) > 0.8:
        return True  # the first cell counts the rows
    titles = list(itertools.takewhile(lambda line: not is_number(line), filter(None, head)))
    if titles:
        return titles[-1].count(",") == 1
    if any("." in row for row in rows):  # as in "7,0.5", unless it is "1,234.5"
        return not all(map(is_number, rows))
    raise ValueError(
        f"Lines like {rows[0]!r} may hold one number with a decimal comma, or two numbers."
        ' Pass separator=";" for one, or separator="," for two.'
    )


def _found(row: list[str], kinds: list[str], usual: str) -> list[str]:
    """Return the kinds of cell that `row` has in the columns of one `usual` kind."""
    cells = row + [""] * len(kinds)
    return [kind_of(cell) for cell, kind in zip(cells, kinds, strict=False) if kind == usual]


def _is_data(row: list[str], kinds: list[str]) -> bool:
    """Tell a row of data, even one with a bad value, from titles, headings and totals."""
    usual = "stamp" if "stamp" in kinds else "number"
    is_total = any(re.match(r"\s*(total|sum|average|mean)s?\b", cell, re.I) for cell in row)
    return _found(row, kinds, usual)[:1] == [usual] and (usual == "stamp" or not is_total)


def _is_footer(row: list[str], kinds: list[str]) -> bool:
    """Tell totals and notes from data. A row like ",12" or "ca. 12" stays, to be reported."""
    if len(kinds) == 1:
        return not _is_data(row, kinds) and bool(_NOTE.search("".join(row)))
    is_unlabelled = len(row) >= len(kinds) and set(map(kind_of, row)) == {"missing", "number"}
    return not (_is_data(row, kinds) or is_unlabelled)


def _first_data_row(head: list[list[str]], kinds: list[str]) -> int:
    def is_headings(row: list[str]) -> bool:
        return set(_found(row, kinds, "stamp") + _found(row, kinds, "number")) == {"text"}

    filled = [index for index, row in enumerate(head) if set(map(kind_of, row)) - {"missing"}]
    rows = [[], *(head[index] for index in filled), []]
    for after, above, row, below in zip([-1, *filled], rows, rows[1:], rows[2:], strict=False):
        has_numbers = "number" in _found(row, kinds, "number")
        # A title can look like data, as a date does, but then headings follow it.
        starts = _is_data(row, kinds) and (has_numbers or _is_data(below, kinds))
        # Numbers right under the headings are data, even if the cell that leads them is spoilt.
        is_spoilt = is_headings(above) and has_numbers and _is_data(below, kinds)
        is_spoilt |= len(row) == len(kinds) == 1 and bool(re.fullmatch(r"[^:]*\d[.,]\d+", row[0]))
        if (starts and not is_headings(below)) or is_spoilt:
            return after + 1
    raise ValueError(f"No table of numbers begins in the first {_HEAD_LINES} lines.")


def _read_body(lines: list[str], first_line: int, separator: str, width: int) -> pd.DataFrame:
    """Return the cells by line number, without empty rows and comments."""
    text = "\n".join([*lines, ""])
    if stray := '"' in text and [n for n, line in enumerate(lines) if line.count('"') % 2]:
        raise ValueError(f"Line {first_line + stray[0]} has a stray quotation mark.")
    counts = 1 + np.fromiter(map(str.count, lines, itertools.repeat(separator)), int)
    names = range(max(width, counts.max()))
    validation.fits_in_memory("The table", 64.0 * len(lines) * len(names))
    as_written = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
    body = pd.read_csv(
        io.BytesIO(text.encode()), sep=separator, names=names, skipinitialspace=True, **as_written
    )
    body.index += first_line
    blanks = f'{separator}" \t'
    openings = np.array(list(map(str.lstrip, lines, itertools.repeat(blanks))), "U2")
    is_row = (openings != "") & (openings != "# ")
    is_row[0] = lines[0].strip(f"{blanks}-") != ""  # dashes under the headings stand for units
    # Between spaces an empty cell leaves no trace, so a short row could be any column's.
    is_short = (counts < width) & (separator == " ")
    if (
        is_wrong := is_row & (is_short | (body.iloc[:, width:].to_numpy() != "").any(axis=1))
    ).any():
        raise ValueError(
            f"Line {body.index[is_wrong.argmax()]} does not have the table's {width} columns."
            " Numbers with commas in them need quotes, or semicolons between the columns."
        )
    # A bare column's empty lines are missing values, unless it is complete without them.
    is_complete = is_row.sum() % 24 == 0 and len(lines) % 24 != 0
    is_double_spaced = not (is_row[1:] & is_row[:-1]).any()
    has_holes = width == 1 and not (is_complete or is_double_spaced)
    return body if has_holes else body[is_row]
