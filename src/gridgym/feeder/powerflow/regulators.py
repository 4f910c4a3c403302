"""A RegControl, as OpenDSS runs it in static mode.

Its state holds the steps that it wants, when it may take them, and the same for a reversal. A time
of infinity stands for no booking.
"""

from typing import Any

import numpy as np

from gridgym.core.compiled import inline
from gridgym.feeder.powerflow.meters import View, amps, kva, picked, size, volts

_SHARE_TAKEN = 0.7  # of the steps that a regulator wants, in one move


@inline
def sample(control: Any, state: Any, view: View, ratio: float, now_s: float) -> None:
    """Book a move or a reversal, or cancel one, on a solution."""
    rule = control.rule
    if rule.most_steps == 0:
        return
    if rule.can_reverse:
        back_kw = kva(view, control.power_meters).real
        if (-back_kw if state.is_reversed else back_kw) <= rule.reverse_kw:
            state.reversal_due_s = np.inf
        elif state.reversal_due_s == np.inf:
            state.reversal_due_s = now_s + rule.reverse_delay_s
    if state.is_reversed and rule.reverses_to_neutral:
        if state.due_s == np.inf:
            state.wish = np.rint((1 - ratio) / control.step)
            state.due_s = now_s + rule.neutral_delay_s if state.wish else np.inf
        return

    band = rule.reverse if state.is_reversed else rule.forward
    looks_back = state.is_reversed and not rule.is_cogen
    relay_v, local_v = _read(control, band, view)
    error_v = band.centre_v - (relay_v / ratio if looks_back else relay_v)
    urgency = min(10.0, 2 * abs(error_v) / band.width_v) if rule.is_inverse_time else 1.0
    if 0 < rule.limit_v < local_v:
        error_v = rule.limit_v - local_v
    elif abs(error_v) <= band.width_v / 2:
        state.wish, state.due_s = 0.0, np.inf
        return
    sign = -1 if looks_back else rule.sign
    state.wish = sign * np.rint(error_v * rule.local_pt_ratio / rule.rated_v / control.step)
    can_move = ratio < control.highest if state.wish > 0 else ratio > control.lowest
    if state.wish and can_move and state.due_s == np.inf:
        state.due_s = now_s + rule.delay_s / urgency


@inline
def _read(control: Any, band: Any, view: View) -> tuple[float, float]:
    """Return the voltage on the relay, and that at the regulator itself."""
    rule = control.rule
    primary_v, meter = picked(view, control.meters, rule.pick, False)
    relay_v = local_v = primary_v / rule.pt_ratio
    if band.plain_drop_ohm:
        relay_v = abs(local_v - band.plain_drop_ohm * size(amps(view, meter)))
    elif band.drop_ohm != 0:
        relay_v = size(volts(view, meter) * (1 / rule.pt_ratio) + band.drop_ohm * amps(view, meter))
    if control.second_meters[0] < control.second_meters[1]:
        local_v = size(volts(view, control.second_meters[0])) / rule.local_pt_ratio
    return relay_v, local_v


@inline
def moved(control: Any, state: Any, ratio: float) -> float:
    """Return the ratio after the booked move."""
    wanted = abs(state.wish * control.step)  # rounded as in OpenDSS, where 30 steps give 20
    steps = min(control.rule.most_steps, max(1, int(_SHARE_TAKEN * wanted / control.step)))
    ratio += np.sign(state.wish) * steps * control.step
    return float(min(control.highest, max(control.lowest, ratio)))
