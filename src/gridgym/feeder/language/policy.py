"""What a feeder's files may do. A command or option that is not listed here is skipped."""

from gridgym.feeder.language.syntax import Parameter

# Commands that only change the circuit in memory, whatever their arguments. Those that create or
# edit objects, read files or solve have their own rules in the interpreter.
PLAIN_COMMANDS = frozenset(
    {
        "allocateloads",
        "buildy",
        "calcvoltagebases",
        "init",
        "makebuslist",
        "makeposseq",
        "reconductor",
        "reduce",
        "remove",
        "reprocessbuses",
        "reset",
        "setkvbase",
        "setloadandgenkv",
    }
)

# Options that shape the circuit or its snapshot solution.
OPTIONS = frozenset(
    {
        "%growth",
        "%normal",
        "algorithm",
        "allocationfactors",
        "basefrequency",
        "cfactors",
        "cktmodel",
        "controlmode",
        "defaultbasefrequency",
        "defaultdaily",
        "defaultyearly",
        "earthmodel",
        "emergvmaxpu",
        "emergvminpu",
        "frequency",
        "genmult",
        "keeplist",
        "keepload",
        "loadmodel",
        "loadmult",
        "longlinecorrection",
        "maxcontroliter",
        "maxiterations",
        "miniterations",
        "mode",
        "neglectloady",
        "normvmaxpu",
        "normvminpu",
        "numallociterations",
        "pricecurve",
        "pricesignal",
        "reduceoption",
        "tolerance",
        "voltagebases",
        "year",
        "zmag",
        "zonelock",
    }
)

# Properties that load a library.
LIBRARY_PROPERTIES = frozenset({"dynadll", "shaftmodel", "usermodel"})

# Properties that hold a file open: to write a trace, or to read a shape bit by bit.
_FILE_HANDLE_PROPERTIES = frozenset({"debugtrace", "memorymapping"})

# The classes whose `action=` can write a file, and the initials of their actions that do not.
_SAFE_ACTIONS = {
    "energymeter": ("a", "r"),  # allocate, reduce
    "loadshape": ("n",),  # normalize
    "monitor": (),
    "priceshape": (),
    "tshape": (),
}

# Properties that older files know by another name.
_RENAMED = {
    (kind, old): new
    for kind in ("pvsystem", "storage")
    for old, new in {
        "kvarlimit": "kvarmax",
        "kvarlimitneg": "kvarmaxabs",
        "pctpmpp": "%pmpp",
    }.items()
}


def as_now_spelt(class_name: str, parameter: Parameter) -> Parameter:
    """Give a property the name that this OpenDSS knows it by."""
    new = _RENAMED.get((class_name, parameter.name.lower()))
    return parameter._replace(name=new) if new else parameter


def run_of_days(mode: str) -> str | None:
    """Return "daily" or "yearly" if that is what a solution mode, perhaps shortened, stands for."""
    return next((run for run in ("daily", "yearly") if run.startswith(mode)), None)


def skips_property(class_name: str, name: str, value: str) -> bool:
    """Say whether setting this property is left out."""
    if name == "action" and class_name in _SAFE_ACTIONS:
        return not value.lower().startswith(_SAFE_ACTIONS[class_name])
    return name in _FILE_HANDLE_PROPERTIES
