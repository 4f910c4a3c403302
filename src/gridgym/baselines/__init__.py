"""Controllers that need no training: what a learning agent has to beat."""

from typing import Any

from gridgym.baselines.base import Controller
from gridgym.core import validation
from gridgym.core.family import NominalModel

__all__ = ["Controller", "available", "make"]


def available(model: NominalModel) -> dict[str, type[Controller]]:
    """Return, by name, the baselines that can run on an env's `nominal_model`."""
    return {name: kind for name, kind in _of_family(model).items() if kind.suits(model)}


def make(name: str, model: NominalModel, **options: Any) -> Controller:
    """Build a baseline: ``make("mpc", env.unwrapped.nominal_model)``."""
    classes = _of_family(model)
    return classes[validation.choice("baseline", name, classes)](model, **options)


def _of_family(model: NominalModel) -> dict[str, type[Controller]]:
    if not hasattr(model, "family"):
        raise TypeError(f"Expected env.unwrapped.nominal_model, not {model!r}.")
    return dict(model.family.load("baselines"))
