"""The models that a dyr file may name. Each is one function, in a file of its name.

The folder gives a model's role, and the function's parameters after the first are those of its
record, in order. To add a model, add its file.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

ROLES = MACHINE, EXCITER, GOVERNOR, STABILISER = "machine", "exciter", "governor", "stabiliser"


class Model(NamedTuple):
    role: str
    draw: Callable[..., Any]
    parameters: tuple[str, ...]


@functools.cache
def catalogue() -> dict[str, Model]:
    """Return every model by the name that PSS/E gives it."""
    models = {}
    for role in ROLES:
        for module in pkgutil.iter_modules([str(Path(__file__).with_name(f"{role}s"))]):
            if not module.name.startswith("_"):
                draw = pkgutil.resolve_name(f"{__name__}.{role}s.{module.name}:{module.name}")
                given = inspect.signature(draw).parameters.values()
                names = [each.name.upper() for each in given if each.default is each.empty]
                models[module.name.upper()] = Model(role, draw, tuple(names[1:]))
    return models
