"""What a user can tell the reader about a series."""

import codecs
import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gridgym.core import validation


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_profile`, which docs/profiles.md describes."""

    column: str | int | Sequence[str | int] | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    cumulative: bool | None = None
    time_column: str | int | None = None
    timezone: str | None = None
    stamps: str | None = None
    step_minutes: float | None = None
    day_first: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str = "windows-1252"
    fill_gaps_minutes: float = 0.0
    use_stamps: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.where, Mapping):
            raise TypeError(f"where must be a dict of headings and values, not {self.where!r}.")
        for name in ("cumulative", "day_first", "use_stamps"):
            if (value := getattr(self, name)) is not None:
                validation.flag(name, value)
        for name, known in {
            "stamps": ("start", "end"),
            "decimal": ".,",
            "separator": ",;\t| ",
        }.items():
            if (value := getattr(self, name)) is not None:
                validation.choice(name, value, known)
        if self.timezone is not None:
            validation.choice("timezone", self.timezone, sorted(zoneinfo.available_timezones()))
        if self.step_minutes is not None:
            validation.number("step_minutes", self.step_minutes, above=0)
        validation.number("fill_gaps_minutes", self.fill_gaps_minutes, at_least=0)
        codecs.lookup(self.encoding)
