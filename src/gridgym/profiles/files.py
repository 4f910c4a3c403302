"""A file as lines of text, within the size limits."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

MOST_BYTES = 200_000_000
MOST_LINES = 20_000_000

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
    decoded = UnicodeDammit(data, user_encodings=["utf-8", encoding]).unicode_markup
    text = io.StringIO(decoded, newline=None).read()  # whatever the line ends
    if text.count("\n") > MOST_LINES:
        raise ValueError(f"The file has more than {MOST_LINES:,} lines, which is the limit.")
    return text.replace("\0", "").split("\n")


def _sheet_as_csv(data: bytes) -> bytes:
    _require_small(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist))
    sheets = pd.read_excel(io.BytesIO(data), None, header=None, dtype=str, engine="openpyxl")
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    if len(filled) != 1:
        raise ValueError(f"A workbook needs one sheet with data, and this has {filled or 'none'}.")
    return str(sheets[filled[0]].to_csv(header=False, index=False)).encode()


def _require_small(size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise ValueError(f"The file holds more than {MOST_BYTES / 1e6:g} MB, which is the limit.")
