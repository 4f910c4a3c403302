"""Machines and their motion: PSS/E cases with detailed models, and the classical swing."""

import pkgutil
from typing import TYPE_CHECKING, Any

__all__ = ["CaseError", "bundled_files", "simulate", "swing_modes"]

_HOMES = {
    "CaseError": "errors",
    "bundled_files": "case",
    "simulate": "simulation",
    "swing_modes": "linear",
}

if TYPE_CHECKING:
    from gridgym.dynamics.case import bundled_files
    from gridgym.dynamics.errors import CaseError
    from gridgym.dynamics.linear import swing_modes
    from gridgym.dynamics.simulation import simulate
else:

    def __getattr__(name: str) -> Any:  # the classical envs need none of these
        if name in _HOMES:
            return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
