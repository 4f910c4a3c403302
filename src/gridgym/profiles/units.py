"""What a column's heading says about its unit."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    """Match `pattern` between non-letters, so that "power_kw" has a unit and "week" has none."""
    return re.compile(rf"(?<![^\W\d_])(?:{pattern})(?![^\W\d_])", re.IGNORECASE)


IRRADIANCE = _words(r"k?wh?[ /_]*(?:m\W?[-_]?[2²]|sqm)|ghi|dni|dhi|poa|irradiance|g[bd]?\([hin]\)")
POWER = _words(r"[kmg]?(?:wh?|va|var|watts?)")
PER_UNIT = _words(r"p\.?u|per[ _-]unit|normali[sz]ed|mult|multipliers?|k?wh?/k?wp")
PERCENT = re.compile(r"%|percent", re.IGNORECASE)

_UNIT_ALONE = re.compile(
    r"[(\[].*[)\]]|[kmg]?(?:wh?|va|varh?)(?:/.+)?|p\.?u\.?|[-%va]|(?:°|deg ?)?[cf]|m/s|units?"
    r"|avg|smp|[dmy]+[-/.][dmy]+.*|hh:mm.*",
    re.IGNORECASE,
)


def with_unit(headings: tuple[str, ...]) -> str:
    """Return the first of `headings` that is more than a unit, with the units listed before it."""
    below: list[str] = []
    for heading in filter(None, headings):
        if not _UNIT_ALONE.fullmatch(heading):
            return " ".join([heading, *(f"({unit.strip('()[]')})" for unit in below)])
        below.insert(0, heading)
    return " ".join(below)


def without_unit(heading: str) -> str:
    """Return "GHI" for "GHI (W/m^2)"."""
    return re.sub(r"\s+[(\[].*[)\]]$", "", heading)
