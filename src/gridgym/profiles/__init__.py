"""Solar and load time series: reading, resampling and pairing them into days."""

from typing import TYPE_CHECKING, Any

from gridgym.profiles.days import SPLITS, Days, build_days
from gridgym.profiles.profile import Profile
from gridgym.profiles.resampling import STEPS_PER_DAY, resample
from gridgym.profiles.sources import Source

if TYPE_CHECKING:
    from gridgym.profiles.reader import read_profile

__all__ = [
    "SPLITS",
    "STEPS_PER_DAY",
    "Days",
    "Profile",
    "Source",
    "build_days",
    "read_profile",
    "resample",
]


def __getattr__(name: str) -> Any:
    if name != "read_profile":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gridgym.profiles.reader import read_profile  # pandas is slow to import

    return read_profile
