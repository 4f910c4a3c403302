"""A file as text, within the limits."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from gridgym.profiles.cells import kind_of

MOST_BYTES = 200_000_000
UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_NOT_READ = (".xls", ".ods", ".zip", ".parquet", ".npy", ".npz", ".h5", ".mat")


def read_text(path: Path, encoding: str) -> str:
    """Return a workbook's sheet as CSV, or a text that is in Unicode or else `encoding`."""
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise ValueError(f"{suffix} files are not read.")
    with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    require_at_most(MOST_BYTES, len(data), "bytes")
    if ".xlsx" in path.name.lower():
        return _sheet_as_csv(io.BytesIO(data))
    text = UnicodeDammit(data, user_encodings=["utf-8", encoding]).unicode_markup or ""
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def require_at_most(most: int, count: int, things: str) -> None:
    """Refuse a file with too many bytes, lines or columns."""
    if count > most:
        raise ValueError(f"The file has more than {most:,} {things}, which is the limit.")


def _sheet_as_csv(file: io.BytesIO) -> str:
    parts = zipfile.ZipFile(file).filelist
    require_at_most(MOST_BYTES, sum(part.file_size for part in parts), "bytes")
    sheets = pd.read_excel(file, None, header=None, dtype=str, engine="openpyxl")
    filled = [name for name, sheet in sheets.items() if _holds_numbers(sheet)]
    if len(filled) != 1:
        raise ValueError(f"A workbook needs one sheet of numbers, and this has {filled or 'none'}.")
    return str(sheets[filled[0]].to_csv(header=False, index=False, lineterminator="\n"))


def _holds_numbers(sheet: pd.DataFrame) -> bool:
    return list(map(kind_of, sheet.head(250).fillna("").to_numpy().flat)).count("number") > 3
