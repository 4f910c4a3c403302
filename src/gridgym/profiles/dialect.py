"""What separates the cells of a line."""

import csv
import itertools
import re

import numpy as np

from gridgym.profiles.cells import is_number, kind_of

MOST_COLUMNS = 20_000
_NO_SEPARATOR = "\x1f"  # which no file holds, for a bare column
NOTE = re.compile(r"^\D*$|^#|:|total|sum|average|mean", re.IGNORECASE)
_SEPARATORS = "\t;|, "  # in order: a comma may be a decimal mark beside any of the first three


def split(line: str, separator: str) -> list[str]:
    """Return the cells of a line."""
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def find_separator(sample: list[str], head: list[str]) -> str:
    """Return the separator of a `sample` of a table's lines, in a file that begins with `head`."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    middle = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in sample[len(sample) // 2 :][:3]]
    typical = middle[0][:2000]
    marks = [mark for mark in _SEPARATORS if any(_sets_apart(mark, line) for line in middle)]
    found = sniffer.sniff(f"{typical} ", "".join(marks) + ", ").delimiter
    rows = [line.strip() for line in sample if not NOTE.search(line)]
    are_numbers = sum(map(is_number, rows)) > max(0.9 * len(rows), len(sample) / 2)
    if found not in typical or are_numbers:
        return "," if found == "," and _are_pairs(rows, head) else _NO_SEPARATOR
    words = [word for word in typical.split() if "," in word]
    commas_are_in_numbers = all(is_number(word) and word[-1] != "," for word in words)
    return " " if found == "," and " " in typical and commas_are_in_numbers else found


def _sets_apart(mark: str, line: str) -> bool:
    """Tell whether `mark` sets a value apart, unlike the bar in ENTSO-E's label BZN|DE-LU."""
    return any(kind_of(cell) in ("number", "missing") for cell in line.split(mark, MOST_COLUMNS))


def _are_pairs(rows: list[str], head: list[str]) -> bool:
    """Tell "3,5" the two cells from "3,5" the number."""
    firsts = re.findall(r"(?m)^(\d{1,15}),(?!0\d)", "\n".join(rows))
    rises = np.diff([0, *map(int, firsts)])
    if len(firsts) and np.sum(rises == max(1, np.median(rises))) > 0.8 * len(rows):
        return True  # the first cell counts the rows
    numbers = rows + [line.strip() for line in head if "," in line and is_number(line)]
    if not all(re.fullmatch(r"\d*,(?!0\d)[-\d.e]*", line) for line in numbers):
        return False  # two columns would have a comma on every line, and no "05" after it
    if titles := list(itertools.takewhile(lambda line: not is_number(line), filter(None, head))):
        return titles[-1].count(",") == 1
    if "." in "".join(rows):  # as in "7,0.5", unless it is "1,234.5"
        return not all(map(is_number, rows))
    raise ValueError(
        f"Lines like {rows[0]!r} may hold one number with a decimal comma, or two numbers."
        ' Pass separator=";" for one, or separator="," for two.'
    )
