"""The IEEE feeders as Volt-VAR problems: the taps held, the inverters and the buses watched."""

from collections.abc import Mapping
from dataclasses import dataclass

from gridgym.feeder.placement import Inverter


@dataclass(frozen=True)
class Bundled:
    """What gridgym adds to a published feeder, whose file holds the published taps."""

    taps: Mapping[str, int]
    inverters: tuple[Inverter, ...]
    buses: tuple[str, ...] | None = None


def _inverters(kva_per_kw: float, kw_by_bus: Mapping[str, float]) -> tuple[Inverter, ...]:
    return tuple(Inverter(bus, kw, kva_per_kw * kw) for bus, kw in kw_by_bus.items())


# Each is set so that doing nothing violates plainly, a droop leaves much undone, and a day without
# violations stays within reach.
BUNDLED = {
    "ieee13": Bundled(
        taps={"reg1": 9, "reg2": 7, "reg3": 9},
        inverters=_inverters(1.2, {"675": 800, "680": 800, "611": 200, "652": 200}),
        buses=("632", "633", "634", "645", "646", "671", "675", "680", "684", "611", "652", "692"),
    ),
    # So long and weak that, with its taps held, it needs large inverters and single-phase control.
    "ieee34": Bundled(
        taps={"reg1a": 3, "reg1b": 0, "reg1c": 0, "reg2a": 3, "reg2b": 3, "reg2c": 3},
        inverters=(
            *_inverters(2.5, {"830": 120, "890": 200, "822": 60, "856": 40}),
            *_inverters(2.5, {"844.1": 100, "844.2": 100, "844.3": 100}),
        ),
    ),
    "ieee123": Bundled(
        taps={"reg1": 5, "reg2a": 0, "reg3a": 0, "reg3c": 0, "reg4a": 4, "reg4b": 0, "reg4c": 3},
        inverters=(
            *_inverters(1.2, {"48": 300, "66": 300, "76": 300, "83": 300}),
            *_inverters(1.2, {"30": 150, "51": 150, "95": 150, "108": 150}),
            *_inverters(1.2, {"11": 60, "39": 60, "85": 60, "96": 60, "104": 60, "114": 100}),
        ),
    ),
}
