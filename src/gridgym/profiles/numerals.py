"""Cells as numbers, with either decimal mark and any grouping of thousands."""

import re
import unicodedata

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.profiles.cells import Kind, kind_of
from gridgym.profiles.table import Column, Rows, Table


def _proof_of(mark: str) -> re.Pattern[str]:
    """Match a line in which `mark` can only be a decimal mark."""
    mark = re.escape(mark)
    grouped = rf"[^\d.,\n]*[1-9]\d{{0,2}}(?:{mark}\d{{3}})+[^\d.,\ne]*$"
    return re.compile(rf"^(?!{grouped}).*{mark}\d[^.,\n]*$", re.MULTILINE | re.IGNORECASE)


_PROOF = {mark: _proof_of(mark) for mark in ".,"}


def read_numbers(table: Table, rows: Rows, column: Column, decimal: str | None) -> Floats:
    """Return the column's values, with NaN for those that are marked as missing."""
    cells = rows.cells[column.index]
    text = unicodedata.normalize("NFKC", "\n".join(cells)).replace("−", "-")
    if text.count("\n") >= len(cells):
        raise ValueError("A value has a line break in it: look for a stray quotation mark.")
    decimal = decimal or _decimal_mark(table, text, rows.line_numbers)
    grouping = "," if decimal == "." else "."
    text = re.sub(rf"[{grouping}'’ ](?<=\d.)(?=\d{{3}}(?!\d))", "", text)
    # The other mark has no place in what is left, and float() would allow an underscore.
    plain = text.replace(grouping, "?").replace("_", "?").replace(decimal, ".").split("\n")

    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(plain):
        try:
            values[row] = float(cell)
        except ValueError:
            if kind_of(cells[row]) is not Kind.MISSING:
                line = rows.line_numbers[row]
                raise ValueError(f"Line {line}: {cells[row]!r} is not a plain number.") from None
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise ValueError(f"Line {rows.line_numbers[row]}: {cells[row]!r} is not finite.")
    return values


def _decimal_mark(table: Table, text: str, line_numbers: list[int]) -> str:
    """Return the mark that the column proves, or else the one that its neighbours prove."""
    marks = [mark for mark in ".," if mark in text]
    if not marks:
        return "."
    neighbours = "\n".join(
        cell for column in table.columns if column.kind is Kind.NUMBER for cell in column.sample
    )
    for evidence in (text, neighbours):
        proven = [mark for mark in ".," if mark in evidence and _PROOF[mark].search(evidence)]
        if len(proven) == 1:
            return proven[0]
        if proven and evidence is text:
            point, comma = (_quote(_PROOF[mark], text, line_numbers) for mark in ".,")
            raise ValueError(f"The column mixes decimal points ({point}) and commas ({comma}).")

    # Every mark is followed by three digits. Points then group thousands only where decimal
    # commas are at home, or where smaller numbers go without one.
    has_whole_numbers = re.search(r"^\s*-?[1-9]\d{1,2}\s*$", text, re.MULTILINE)
    may_group = table.separator == ";" or (table.separator != "," and has_whole_numbers)
    if marks == ["."] and not may_group:
        return "."
    example = _quote(re.compile(r"^.*[.,].*$", re.MULTILINE), text, line_numbers)
    raise ValueError(
        f"It is ambiguous whether {example} has decimals or thousands."
        ' Pass decimal="." or decimal=",".'
    )


def _quote(pattern: re.Pattern[str], text: str, line_numbers: list[int]) -> str:
    match = next(pattern.finditer(text))
    row = text.count("\n", 0, match.start())
    return f"{match[0].strip()!r} on line {line_numbers[row]}"
