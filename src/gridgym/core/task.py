"""What a task owes the episode runner."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from gridgym.core.batch import Batch, Rows
from gridgym.core.family import NominalModel
from gridgym.core.parameters import ParameterSpace, Sampler, Values


class Task(abc.ABC):
    """A control problem for a batch of rows. Its constructor sets the attributes below.

    A task must survive `pickle` and `copy.deepcopy` in mid-episode.
    """

    config_type: ClassVar[type]
    """The frozen dataclass of the env's arguments."""
    flag_name: ClassVar[str]
    """The key in `info` of `Batch.flag`."""

    batch: Batch
    nominal_model: NominalModel
    parameters: ParameterSpace
    info_entries: dict[str, int | slice]
    """Where each key of `info` lies in `Batch.info`. A slice is an array, one entry per device."""
    is_single = False
    """Whether it serves a single env, whose user sees no axis of rows. The adapter sets this."""
    is_noisy = False
    """Whether two episodes with the same parameters and actions can differ."""
    traced_entries = 0
    """A frame traces so many entries, from the observation's end, through the episode so far."""

    @abc.abstractmethod
    def __init__(self, config: Any, rows: int, threads: int) -> None: ...

    @abc.abstractmethod
    def start(self, rows: Rows, values: Values) -> None:
        """Begin episodes in `rows`, the active ones, and write their observation and info."""

    @abc.abstractmethod
    def step(self) -> None:
        """Apply the active rows' actions, and write what follows into the batch."""

    def local_columns(self, device: str) -> list[int]:
        """Return the columns of the observation that one device measures itself."""
        return self.nominal_model.layout.local_columns(device)

    def zones(
        self, zones: int | Mapping[str, Sequence[str]]
    ) -> dict[str, tuple[list[str], list[int]]]:
        """Return each zone's devices, and the columns of the observation that it sees."""
        if not isinstance(zones, Mapping):
            raise TypeError("This env has no network to split. Give zones as a dict of devices.")
        return {
            agent: (list(own), sorted({at for device in own for at in self.local_columns(device)}))
            for agent, own in zones.items()
        }

    def check_ranges(self, sampler: Sampler) -> None:  # noqa: B027
        """Raise ValueError if `sampler` could draw an impossible episode."""

    def check_values(self, values: Values) -> None:  # noqa: B027
        """Raise ValueError if these pinned parameters make an impossible episode."""

    def close(self) -> None:  # noqa: B027
        """Give back whatever is not plain memory."""
