"""A file as lines of text, within the size limits."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from gridgym.profiles.cells import kind_of

MOST_BYTES = 200_000_000
MOST_LINES = 20_000_000

_FEWEST_VALUES = 4  # a day at the coarsest step
_WRAPPED_CELL = re.compile(r'"(?<![^,;\t|\n]")[^"\n]*\n[^"]{0,1000}"(?![^,;\t|\n])')
_NOT_READ = (".xls", ".ods", ".zip", ".parquet", ".npy", ".npz", ".h5", ".mat")


def read_lines(path: Path, encoding: str) -> list[str]:
    """Return the lines of a workbook, or of a text in Unicode or else `encoding`."""
    if path.suffix.lower() in _NOT_READ:
        raise ValueError(f"{path.suffix} files are not read.")
    _require_small(path.stat().st_size)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        _require_small(len(data))
        if ".xlsx" in path.name.lower():
            data = _sheet_as_csv(data)
    except (gzip.BadGzipFile, EOFError, zlib.error, zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"The file cannot be unpacked: {error}.") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", encoding]).unicode_markup or ""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MOST_LINES:
        raise ValueError(f"The file has more than {MOST_LINES:,} lines, which is the limit.")
    return _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")


def _sheet_as_csv(data: bytes) -> bytes:
    _require_small(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist))
    sheets = pd.read_excel(io.BytesIO(data), None, header=None, dtype=str, engine="openpyxl")
    kinds = {name: sheet.head(250).map(str).map(kind_of) for name, sheet in sheets.items()}
    filled = [name for name in sheets if (kinds[name] == "number").sum().sum() >= _FEWEST_VALUES]
    if len(filled) != 1:
        raise ValueError(f"A workbook needs one sheet of numbers, and this has {filled or 'none'}.")
    return str(sheets[filled[0]].to_csv(header=False, index=False)).encode()


def _require_small(size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise ValueError(f"The file holds more than {MOST_BYTES / 1e6:g} MB, which is the limit.")
