"""Random numbers that are a pure function of an episode's key, a stream and a position.

Rows of a batch end at different times, so a shared generator would let one row's fate change
another's draws, and a generator per row is slow. Hashing (SplitMix64: Steele, Lea and Flood, 2014)
has neither fault, and a parameter draws the same value whichever others are randomised with it.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from gridgym.core.compiled import inline, kernel

Keys = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def stream(name: str, size: int) -> Keys:
    """Return the first `size` positions of the stream called `name`."""
    return np.uint64(zlib.crc32(name.encode()) << 32) + np.arange(size, dtype=np.uint64)


@inline
def mix(word: np.uint64) -> np.uint64:
    """Scramble 64 bits. A seed gives its first episode's key, and each key the next one."""
    word += _GOLDEN
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MULTIPLIER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MULTIPLIER
    return word ^ (word >> np.uint64(31))


@inline
def uniform(key: np.uint64, position: np.uint64) -> float:
    """A number in (0, 1)."""
    return float((mix(key + position * _GOLDEN) >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def normal(key: np.uint64, position: np.uint64) -> float:
    """A standard normal number, by the Box-Muller transform."""
    radius = np.sqrt(-2.0 * np.log(uniform(key, position)))
    return float(radius * np.cos(2.0 * np.pi * uniform(~key, position)))


@kernel
def advance(keys: Keys) -> None:
    """Replace each seed or key by the key of the next episode."""
    for row in range(keys.size):
        keys[row] = mix(keys[row])
