"""The arguments of the Volt-VAR envs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridgym.core import validation
from gridgym.feeder.model import Request
from gridgym.feeder.placement import Inverter
from gridgym.feeder.powerflow.backends import BACKENDS
from gridgym.profiles import STEPS_PER_DAY

SOUND_PU = (0.5, 1.5)
"""A power flow with a watched voltage outside this range has collapsed, and counts as failed."""


@dataclass(frozen=True, eq=False)
class VoltVarConfig:
    """`gridgym.envs.volt_var.VoltVarEnv` describes each field."""

    feeder: str | os.PathLike[str] = ""
    inverters: tuple[Inverter, ...] | None = None
    buses: tuple[str, ...] | None = None
    controls: str = "active"
    solar: Any = "auto"
    load: Any = "auto"
    split: str = "all"
    backend: str = "auto"
    local_control: str | None = None
    alpha: float = 10.0
    beta: float = 1.0
    v_min_pu: float = 0.95
    v_max_pu: float = 1.05
    per_phase: bool = False
    voltage_noise_pu: float = 0.0
    delay_steps: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.feeder, str | os.PathLike) or self.feeder == "":
            raise TypeError(
                "feeder must be the path of a .dss file, or 'ieee13', 'ieee34' or 'ieee123'; "
                f"got {self.feeder!r}."
            )
        if self.inverters is not None:
            entries = _entries("inverters", self.inverters)
            object.__setattr__(self, "inverters", tuple(map(Inverter.parse, entries)))
        if self.buses is not None:
            object.__setattr__(self, "buses", tuple(map(str, _entries("buses", self.buses))))
        validation.choice("controls", self.controls, ("active", "frozen"))
        validation.choice("backend", self.backend, BACKENDS)
        if self.local_control is not None:
            validation.choice("local_control", self.local_control, ("ieee1547",))
        for name in ("alpha", "beta"):
            validation.number(name, getattr(self, name), at_least=0)
        validation.number("v_min_pu", self.v_min_pu, at_least=SOUND_PU[0])
        validation.number("v_max_pu", self.v_max_pu, at_most=SOUND_PU[1])
        if self.v_min_pu >= self.v_max_pu:
            raise ValueError(
                f"v_min_pu ({self.v_min_pu}) must be below v_max_pu ({self.v_max_pu})."
            )
        validation.flag("per_phase", self.per_phase)
        validation.number("voltage_noise_pu", self.voltage_noise_pu, at_least=0, at_most=0.1)
        validation.integer("delay_steps", self.delay_steps, at_most=STEPS_PER_DAY)

    @property
    def feeder_request(self) -> Request:
        source = self.feeder if isinstance(self.feeder, str) else Path(self.feeder)
        takes_duty = isinstance(self.load, str) and self.load == "feeder"
        return Request(source, self.inverters, self.buses, self.controls == "frozen", takes_duty)


def _entries(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
        raise TypeError(f"{name} must be a list, not {value!r}.")
    if not len(value):
        raise ValueError(f"{name} is empty. List at least one, or leave it out.")
    return list(value)
