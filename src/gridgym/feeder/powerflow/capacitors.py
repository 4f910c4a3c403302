"""A CapControl, as OpenDSS runs it in static mode. It wishes for a step more, or one fewer."""

from typing import Any

import numpy as np

from gridgym.core.compiled import inline
from gridgym.feeder.equipment import Signal
from gridgym.feeder.powerflow.meters import View, kva, picked, size


@inline
def sample(
    control: Any, state: Any, view: View, steps_on: float, now_s: float, followed: float
) -> None:
    """Book a switching, or cancel one, on a solution."""
    rule, has_room = control.rule, steps_on < control.steps
    adds = drops = False
    volts = picked(view, control.second_meters, rule.voltage_pick, False)[0] / rule.pt_ratio
    if rule.has_override:
        adds, drops = (
            steps_on == 0 and volts < rule.lowest_v,
            steps_on > 0 and volts > rule.highest_v,
        )
    if not (adds or drops):
        adds, drops = _wishes(control, view, volts, steps_on, now_s, followed)

    if steps_on > 0 and drops:
        state.wish = -1.0
    elif has_room and adds:
        state.wish = 1.0
    elif (
        steps_on == 0 or not has_room or rule.signal == Signal.VOLTAGE or rule.signal == Signal.TIME
    ):
        state.wish, state.due_s = 0.0, np.inf
    if state.wish and state.due_s == np.inf:
        dead_s = max(0.0, rule.dead_time_s - (now_s - state.opened_s))
        state.due_s = now_s + (rule.on_delay_s + dead_s if state.wish > 0 else rule.off_delay_s)


@inline
def _wishes(
    control: Any, view: View, volts: float, steps_on: float, now_s: float, followed: float
) -> tuple[bool, bool]:
    """Return whether the signal calls for a step more, and whether for one fewer."""
    rule = control.rule
    if rule.signal == Signal.VOLTAGE:
        return volts < rule.on, volts > rule.off
    if rule.signal == Signal.FOLLOW:
        return steps_on == 0 and followed != 0, followed == 0
    if rule.signal == Signal.TIME:
        hour = 24 - (-now_s / 3600) % 24  # midnight reads as 24
        if rule.off > rule.on:
            return rule.on <= hour < rule.off, not rule.on <= hour < rule.off
        return rule.on <= hour < 24, rule.off <= hour < rule.on
    if rule.signal == Signal.CURRENT:
        amps = picked(view, control.meters, rule.current_pick, True)[0] / rule.ct_ratio
        return amps > rule.on, amps < rule.off
    power = kva(view, control.power_meters)
    if rule.signal == Signal.KVAR:
        return power.imag > rule.on, power.imag < rule.off
    power_factor = abs(power.real) / size(power) if power != 0 else 1.0
    power_factor = 2 - power_factor if power.imag < 0 else power_factor
    bank_kvar = control.kvar * (
        view.factors[control.factor, view.lane] if control.factor >= 0 else 1
    )
    least_kvar = bank_kvar * (0.5 / control.steps if steps_on else rule.least_kvar_share)
    return power_factor < rule.on and power.imag > least_kvar, power_factor > rule.off


@inline
def moved(control: Any, state: Any, steps_on: float, now_s: float) -> float:
    """Return the steps that are on after the booked switching."""
    if state.wish < 0 and control.steps == 1:
        state.opened_s = now_s
    return float(min(control.steps, max(0.0, steps_on + state.wish)))
