"""What is wrong with a case, and where."""

from typing import NamedTuple


class Place(NamedTuple):
    """A line of a user's file."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


class CaseError(ValueError):
    """A case cannot be read or started. The message gives the file, the line and the cause."""
