"""The hidden parameters of an episode, held as one row of numbers."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridgym.core import streams, validation
from gridgym.core.arrays import Floats, Mask
from gridgym.core.compiled import kernel
from gridgym.core.layout import side_by_side
from gridgym.core.ranges import Uniform

Values = Floats
"""Parameter values, (rows, columns)."""


@dataclasses.dataclass(frozen=True)
class Quantity:
    """A number, or one for each of `labels`, that randomisation may draw.

    With `always`, it is drawn from that range even when randomisation leaves it out.
    """

    name: str
    nominal: float = 1.0
    labels: tuple[str, ...] | None = None
    above: float = -math.inf
    at_least: float = -math.inf
    at_most: float = math.inf
    always: Uniform | None = None

    @property
    def width(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    def check(self, *values: object) -> None:
        """Raise unless each value makes physical sense."""
        for value in values:
            validation.number(
                self.name, value, above=self.above, at_least=self.at_least, at_most=self.at_most
            )

    def pin(self, value: object, columns: Values) -> None:
        """Write a user's value: one number, one per row, or a dict of those by label."""
        if not isinstance(value, Mapping):
            columns[:] = self._per_row(value, len(columns))[:, None]
            return
        index = {label.lower(): column for column, label in enumerate(self.labels or ())}
        for label, entry in value.items():
            if str(label).lower() not in index:
                raise ValueError(validation.unknown(f"entry of {self.name}", label, index))
            columns[:, index[str(label).lower()]] = self._per_row(entry, len(columns))

    def _per_row(self, value: object, rows: int) -> Floats:
        numbers = np.asarray(value)
        if numbers.shape not in ((), (rows,)):
            by_name = ", or a dict of those by name" if self.labels else ""
            raise ValueError(
                f"{self.name} takes one number, or one for each of the {rows} envs{by_name}, "
                f"not an array of shape {numbers.shape}."
            )
        self.check(*np.unique(numbers).tolist() if numbers.dtype.kind in "iuf" else [value])
        return np.broadcast_to(numbers.astype(float), rows)

    def show(self, columns: Values) -> Any:
        """Return the values of one row, or of many, in the form that `pin` takes."""
        entries = columns.tolist() if columns.ndim == 1 else list(columns.T.copy())
        return entries[0] if self.labels is None else dict(zip(self.labels, entries, strict=True))


@dataclasses.dataclass(frozen=True)
class Choice:
    """One of `options`, held as its index. Each reset draws among the indices in `drawn`.

    `canonical` maps other spellings of an option to the listed one. It must be picklable.
    """

    name: str
    options: Sequence[Any]
    drawn: Sequence[int] | NDArray[np.int64]
    canonical: Callable[[Any], Any] | None = None
    width = 1

    def pin(self, value: object, columns: Values) -> None:
        """Write a user's value: one option, or one per row."""
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        entries = [value]
        if isinstance(value, list | tuple) and len(value) == len(columns):
            entries = entries if self._spelling(value) in self.options else list(value)
        for entry in entries:
            if self._spelling(entry) not in self.options:
                raise ValueError(f"Unknown {self.name} {entry!r}. {self._listing()}")
        columns[:, 0] = [self.options.index(self._spelling(entry)) for entry in entries]

    def _spelling(self, value: object) -> object:
        return self.canonical(value) if self.canonical else value

    def _listing(self) -> str:
        if isinstance(self.options, range):
            return f"Choose from {self.options[0]} to {self.options[-1]}."
        return f"Choose from: {', '.join(map(str, self.options))}."

    def show(self, columns: Values) -> Any:
        """Return the values of one row, or of many, in the form that `pin` takes."""
        chosen = [self.options[int(index)] for index in columns.ravel()]
        return chosen[0] if columns.ndim == 1 else chosen


class ParameterSpace:
    """A task's parameters, laid side by side in the columns of a matrix."""

    def __init__(self, *parameters: Quantity | Choice) -> None:
        self.by_name = {parameter.name: parameter for parameter in parameters}
        self.columns = side_by_side({parameter.name: parameter.width for parameter in parameters})
        self.width = sum(parameter.width for parameter in parameters)

    def pin(self, pins: Mapping[str, Any], values: Values) -> None:
        """Overwrite `values` with what a user has fixed."""
        for name, value in pins.items():
            parameter = self.by_name[validation.choice("parameter", name, self.by_name)]
            parameter.pin(value, values[:, self.columns[name]])

    def show(self, values: Values) -> dict[str, Any]:
        """Return one row of values, or many, by name and in the form that `pin` takes."""
        return {name: p.show(values[..., self.columns[name]]) for name, p in self.by_name.items()}


class Sampler:
    """Draws a task's parameters from `ranges`: at full level, from `low` to `high`."""

    def __init__(self, space: ParameterSpace, ranges: Mapping[str, Uniform]) -> None:
        quantities = {n: p for n, p in space.by_name.items() if isinstance(p, Quantity)}
        for name, ends in ranges.items():
            validation.choice("parameter to randomise", name, quantities)
            quantities[name].check(ends.low, ends.high)

        self._nominal = np.full(space.width, np.nan)  # where a curriculum narrows the range
        self.low, self.high = np.empty((2, space.width))
        self._positions = np.empty(space.width, np.uint64)
        # A choice is drawn as a position in its list, then looked up in one table of all lists.
        self._is_choice = np.zeros(space.width, bool)
        table: list[int] = []
        for name, parameter in space.by_name.items():
            columns = space.columns[name]
            if isinstance(parameter, Choice):
                ends = Uniform(len(table), len(table) + len(parameter.drawn))
                table.extend(parameter.drawn)
                self._is_choice[columns] = True
            elif name in ranges:
                ends, self._nominal[columns] = ranges[name], parameter.nominal
            else:
                ends = parameter.always or Uniform(parameter.nominal, parameter.nominal)
            self.low[columns], self.high[columns] = ends.low, ends.high
            self._positions[columns] = streams.stream(name, parameter.width)
        self._table = np.array(table, dtype=float)

    def draw(self, keys: streams.Keys, level: float) -> Values:
        """Return the parameters of the episodes with these keys, at a curriculum level."""
        values = np.empty((keys.size, self.low.size))
        ranges = (self.low, self.high, self._nominal, self._is_choice, self._table)
        _draw(keys, level, self._positions, *ranges, values)
        return values


@kernel
def _draw(
    keys: streams.Keys,
    level: float,
    positions: streams.Keys,
    low: Floats,
    high: Floats,
    nominal: Floats,
    is_choice: Mask,
    table: Floats,
    values: Values,
) -> None:
    for row in range(keys.size):
        for column in range(low.size):
            share = streams.uniform(keys[row], positions[column])
            value = low[column] + share * (high[column] - low[column])
            if is_choice[column]:
                value = table[int(min(value, high[column] - 1))]
            elif not np.isnan(nominal[column]):
                value = (1 - level) * nominal[column] + level * value
            values[row, column] = value
