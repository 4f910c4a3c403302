"""Finding and reading the files that a script names, wherever it was written."""

import unicodedata
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from bs4.dammit import UnicodeDammit

from gridgym.core import validation
from gridgym.feeder.errors import FeederError


def read_bytes(path: Path) -> bytes:
    """Return the contents of a file."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise FeederError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """Return the text of a file saved as UTF-8, UTF-16 or Windows-1252."""
    decoded = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    # Converters leave stray NULs, as in EPRI's feeders, and DOS ended files with Ctrl-Z.
    return text.replace("\0", "").rstrip("\x1a")


class Finder:
    """Looks up names as Windows would: with either slash, and without regard to case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # what OpenDSS would take for the working directory
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def require(self, name: str, asker: Path) -> Path:
        """Return the file that the script `asker` calls `name`."""
        if path := self.find(name, asker):
            return path
        near = validation.nearest(name, (entry.name for entry in self.folder.glob("*")))
        raise FeederError(
            f'The file "{name}" was not found from {self.folder}. '
            + (f'Did you mean "{near}"? ' if near and near != name else "")
            + "Put it there or correct the name, in quotes if it has spaces."
        )

    def change_folder(self, name: str, asker: Path) -> None:
        """Follow `CD`. A folder that is not here is where the author kept these same files."""
        self.folder = self.find(name, asker, Path.is_dir) or self.folder

    def find(
        self, name: str, asker: Path, is_wanted: Callable[[Path], bool] = Path.is_file
    ) -> Path | None:
        """Return what `name` means in the working directory, or else beside `asker`."""
        folders = self.folder, asker.parent
        written = PureWindowsPath(name.strip())
        parts = written.parts
        if written.anchor:
            # The feeder may have come from another machine: try ever shorter tails of the path.
            here = Path(written.as_posix())
            routes = [(Path(here.anchor), here.parts[1:])] if here.is_absolute() else []
            routes += [(folder, parts[i:]) for i in range(1, len(parts)) for folder in folders]
        else:
            routes = [(folder, parts) for folder in folders]

        for start, steps in routes:
            try:
                path = self._walk(start, steps)
                if is_wanted(path):
                    return path
            except OSError:  # a folder that is absent or closed to us
                continue
        return None

    def _walk(self, path: Path, steps: tuple[str, ...]) -> Path:
        if (exact := path.joinpath(*steps)).exists():
            return exact
        for step in steps:
            path = path / step if (path / step).exists() else self._match(path, step)
        return path

    def _match(self, folder: Path, name: str) -> Path:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in sorted(folder.iterdir()):
                listing.setdefault(_folded(entry.name), []).append(entry)
        match, *others = self._listings[folder].get(_folded(name), [folder / name])
        if others:
            raise FeederError(f"{name} could be {match} or {others[0]}. Write its exact name.")
        return match


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
