"""Settings that are NamedTuples in Python, and rows of a table in kernels."""

import typing
from typing import Any

import numpy as np


def record_type(settings: type[tuple[Any, ...]]) -> np.dtype[np.void]:
    """Return the dtype of a NamedTuple of numbers, flags, integer enums and other such tuples."""
    hints = typing.get_type_hints(settings)
    return np.dtype([(name, _field_type(kind)) for name, kind in hints.items()], align=True)


def _field_type(kind: type) -> Any:
    if issubclass(kind, tuple):
        return record_type(kind)
    return next(plain for plain in (bool, int, float, complex) if issubclass(kind, plain))
