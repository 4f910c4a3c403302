"""The names of commands, options, classes and properties, as the installed engine lists them."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from gridgym.core import validation
from gridgym.feeder import contexts
from gridgym.feeder.errors import FeederError
from gridgym.feeder.language.syntax import Parameter


class Names:
    """An ordered list of lower-case names, which a script may shorten or leave out."""

    def __init__(self, kind: str, names: Iterable[str]) -> None:
        self._kind = kind
        self._names = [name.lower() for name in names]
        # A whole name wins over a shortened one; among those, the earliest wins.
        self._index = {
            name[:length]: index
            for index, name in reversed(list(enumerate(self._names)))
            for length in range(1, len(name))
        } | {name: index for index, name in enumerate(self._names)}

    def full(self, name: str) -> str:
        """Return the name that `name` stands for."""
        return self._names[self._find(name)]

    def label(self, parameters: Iterable[Parameter]) -> Iterator[Parameter]:
        """Give each parameter its full name. One without a name follows the one before it."""
        index = -1
        for name, value, quoted in parameters:
            index = self._find(name) if name else index + 1
            if index == len(self._names):
                raise FeederError(f"{value!r} is one value too many. Write it as name=value.")
            yield Parameter(self._names[index], value, quoted)

    def _find(self, name: str) -> int:
        try:
            return self._index[name.lower()]
        except KeyError:
            raise FeederError(validation.unknown(self._kind, name, self._names)) from None


@dataclass(frozen=True)
class ElementClass:
    """A class such as Line or LoadShape."""

    name: str
    properties: Names
    types: Mapping[str, str]  # of each property, in the engine's terms: "Double", "Bus", ...


@dataclass(frozen=True)
class Vocabulary:
    """Everything that a script can name."""

    commands: Names
    options: Names
    classes: Mapping[str, ElementClass]

    def element_class(self, name: str) -> ElementClass:
        """Return the class called `name`, which cannot be shortened."""
        try:
            return self.classes[name.lower()]
        except KeyError:
            raise FeederError(validation.unknown("class", name, self.classes)) from None


@functools.cache
def vocabulary() -> Vocabulary:
    """Ask the engine for its names."""
    with contexts.borrowed() as dss:
        executive = dss.Executive
        commands = [executive.Command(i + 1) for i in range(executive.NumCommands())]
        options = [executive.Option(i + 1) for i in range(executive.NumOptions())]
        schema = json.loads(dss.dss_ffi.string(dss.dss_lib.DSS_ExtractSchema(dss._api_util.ctx, 0)))

    classes = {}
    for entry in schema["classes"]:
        name = entry["name"].lower()
        types = {field["name"].lower(): field["type"] for field in entry["properties"]}
        classes[name] = ElementClass(name, Names(f"{entry['name']} property", types), types)
    return Vocabulary(Names("command", commands), Names("option", options), classes)
