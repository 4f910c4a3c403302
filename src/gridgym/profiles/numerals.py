"""Cells as numbers, with either decimal mark and any grouping of thousands."""

import re
import unicodedata

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.profiles.cells import MISSING
from gridgym.profiles.table import Column, Table

_GROUPING = {".": ",'’ ", ",": ".'’ "}
_NUMBER = {
    mark: rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d?\d?(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?"
    r"(?:e[-+]?\d+)?"
    for mark, groups in _GROUPING.items()
}


def is_number(text: str) -> bool:
    """Tell whether `text` is one number, with either decimal mark."""
    return not all(_misfit(mark, "\n" + unicodedata.normalize("NFKC", text)) for mark in ".,")


def read_numbers(table: Table, column: Column, decimal: str | None) -> Floats:
    """Return the column's values, with NaN for those that are marked as missing."""
    if column.cells.dtype.kind in "fiu":
        return np.asarray(column.cells.to_numpy(np.float64, na_value=np.nan))
    # One text, with a line break before each cell, is far quicker to search than a list.
    text = unicodedata.normalize("NFKC", "\n".join(["", *column.cells.tolist()])).replace("−", "-")

    def quote(match: re.Match[str]) -> str:
        row = text.count("\n", 0, match.start())
        return f"Line {column.cells.index[row]}: {column.cells.iloc[row]!r}"

    misfits = {mark: misfit for mark in decimal or ".," if (misfit := _misfit(mark, text))}
    marks = [mark for mark in decimal or ".," if mark not in misfits]
    if not marks:
        last = max(misfits.values(), key=re.Match.start)
        raise ValueError(f"{quote(last)} is not a finite number, written like those above it.")
    if len(marks) > 1 and (example := re.search(r"\n.*[.,]", text)):
        numeric = [other for other in table.columns if other.kind == "number"]
        beside = "".join(f"\n{cell}" for other in numeric for cell in other.cells.iloc[:200])
        marks = [mark for mark in marks if not _misfit(mark, beside)]
        # Points group thousands only beside semicolons, or where smaller numbers have none.
        has_whole = table.separator != "," and re.search(r"(?m)^ *-?[1-9]\d\d? *$", text)
        if len(marks) != 1 and ("," in text or table.separator == ";" or has_whole):
            raise ValueError(
                f'{quote(example)} may have decimals or thousands. Pass decimal="." or decimal=",".'
            )
    mark = [*marks, "."][0]
    plain = text.translate(str.maketrans(mark, ".", _GROUPING[mark]))
    cells = re.sub(rf"(?im)\n(?:{MISSING})$", "\nnan", plain).split("\n")[1:]
    return np.fromiter(map(float, cells), np.float64, len(cells))


def _misfit(mark: str, text: str) -> re.Match[str] | None:
    """Find the first line that is neither missing nor a number with the decimal `mark`."""
    return re.search(rf"(?im)\n(?! *(?:{_NUMBER[mark]}|{MISSING}) *$)", text)
