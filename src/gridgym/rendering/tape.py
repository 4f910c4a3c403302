"""What each row of a batch has shown since its episode began."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core import validation
from gridgym.core.arrays import Floats
from gridgym.core.compiled import Call, kernel
from gridgym.core.task import Task

_MOST_SAMPLES = 2000  # more than a frame has columns of pixels


class Past(NamedTuple):
    """One row's episode so far, from its reset on."""

    steps: NDArray[np.int64]  # (samples,)
    observations: NDArray[np.float32]  # (samples, entries)
    info: dict[str, NDArray[np.float32]]  # (samples, ...)


class Tape:
    """Keeps `info` and the last `entries` of the observation. Call `record` after each change."""

    def __init__(self, task: Task, rows: int, entries: int) -> None:
        self._task, self._entries, batch = task, entries, task.batch
        self._stride = -(-task.nominal_model.horizon // _MOST_SAMPLES)
        shape = (
            -(-task.nominal_model.horizon // self._stride) + 1,
            rows,
            entries + len(batch.info),
        )
        validation.fits_in_memory(f"Rendering {rows:,} envs", 4.0 * np.prod(shape))
        self._samples = np.zeros(shape, np.float32)
        self.record = Call(
            _record, self._samples, self._stride, batch.step_index, batch.observation, batch.info
        )

    def play(self, row: int) -> Past:
        """Return the episode that `row` is in."""
        now = self._task.batch.step_index[row]
        steps = np.append(np.arange(0, now, self._stride), now)
        observations, info = np.hsplit(self._samples[: len(steps), row], [self._entries])
        named = {name: info[:, entry] for name, entry in self._task.info_entries.items()}
        return Past(steps, observations, named)


@kernel
def _record(
    samples: NDArray[np.float32],
    stride: int,
    step_index: NDArray[np.int64],
    observation: NDArray[np.float32],
    info: Floats,
) -> None:
    """Write each row at its own step, so that a reset needs no rewinding."""
    entries = samples.shape[2] - len(info)
    skipped = observation.shape[1] - entries
    for row in range(samples.shape[1]):
        sample = samples[(step_index[row] + stride - 1) // stride, row]
        for entry in range(entries):
            sample[entry] = observation[row, skipped + entry]
        for entry in range(len(info)):
            sample[entries + entry] = info[entry, row]
