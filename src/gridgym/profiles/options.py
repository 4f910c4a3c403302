"""What a user can tell the reader about a file."""

import codecs
from dataclasses import dataclass

from gridgym.core import validation


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_profile`, which describes them."""

    column: str | int | None = None
    step_minutes: float | None = None
    day_first: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str = "windows-1252"
    fill_gaps_minutes: float = 0.0
    use_stamps: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.column, str | None):
            validation.integer("column", self.column)
        if self.step_minutes is not None:
            validation.number("step_minutes", self.step_minutes, above=0)
        if self.day_first is not None:
            validation.flag("day_first", self.day_first)
        if self.decimal is not None:
            validation.choice("decimal", self.decimal, ".,")
        if self.separator is not None:
            validation.choice("separator", self.separator, ",;\t| ")
        codecs.lookup(self.encoding)
        validation.number("fill_gaps_minutes", self.fill_gaps_minutes, at_least=0)
        validation.flag("use_stamps", self.use_stamps)
