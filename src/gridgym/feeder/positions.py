"""The taps and capacitor steps of a circuit in OpenDSS, and the controls that move them."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from gridgym.core.arrays import Floats
from gridgym.feeder.access import each, select
from gridgym.feeder.contexts import Context

HUNTING_VISITS = 3
"""Controls hunt once they reach the same positions for the third time in an interval.

A second visit proves nothing: a dead time or a reversal may have changed the order of their moves.
They are stopped there, and their bookings are cancelled.
"""
RESOLUTION = 1e-6  # of a position, since a tap's ratio drifts in its last digits
_REVERSAL = "1"  # its code in the queue


class Positions:
    """The ratio of each regulator's tapped winding, then how many steps each capacitor has on."""

    def __init__(self, dss: Context, other_regulators: Iterable[str] = ()) -> None:
        self._dss, control = dss, dss.RegControls
        names = control.AllNames() if control.Count() else ()  # disabled ones mark regulators too
        tapped = [(select(control, name).Transformer(), control.TapWinding()) for name in names]
        tapped += [(name, 2) for name in other_regulators]
        in_service = {dss.Transformers.Name() for _ in each(dss.Transformers)}
        self.windings = list(dict.fromkeys(pair for pair in tapped if pair[0] in in_service))
        self.capacitors = [dss.Capacitors.Name() for _ in each(dss.Capacitors)]

    def winding(self, index: int) -> Context:
        """Make a tapped winding active, and return the transformers' interface."""
        name, number = self.windings[index]
        select(self._dss.Transformers, name).Wdg(number)
        return self._dss.Transformers

    def read(self) -> Floats:
        ratios = [self.winding(index).Tap() for index in range(len(self.windings))]
        return np.array([*ratios, *map(self._steps_on, self.capacitors)])

    def _steps_on(self, name: str) -> int:
        states = select(self._dss.Capacitors, name).States()
        is_open = all(
            self._dss.CktElement.IsOpen(1, phase + 1)
            for phase in range(self._dss.CktElement.NumPhases())
        )
        return 0 if is_open else int(sum(states))

    def write(self, positions: Floats) -> None:
        """Move whatever is not in its position."""
        for index in np.flatnonzero(positions != self.read()).tolist():
            if index < len(self.windings):
                self.winding(index).Tap(float(positions[index]))
            else:
                self.switch(self.capacitors[index - len(self.windings)], int(positions[index]))

    def switch(self, capacitor: str, steps_on: int) -> None:
        """Put a bank's first steps on. As OpenDSS has it, one with none has its terminal open."""
        bank, element = select(self._dss.Capacitors, capacitor), self._dss.CktElement
        (element.Close if steps_on else element.Open)(1, 0)
        bank.States([int(step < steps_on) for step in range(bank.NumSteps())])

    def restore(self, positions: Floats) -> None:
        """Like `write`, and make the controls forget. OpenDSS's own Reset moves nothing back."""
        self._dss.CtrlQueue.ClearQueue()
        self._disarm()
        self.write(positions)

    def cancel_moves(self) -> None:
        """Cancel every booking but a regulator's reversal, which it would never book again."""
        queue, positions = self._dss.CtrlQueue, self.read()
        kept = _reversals(self._dss)
        for handle, _, _ in _bookings(self._dss):
            if handle not in kept:
                queue.Delete(handle)
        self._disarm()
        self.write(positions)

    def _disarm(self) -> None:
        dss = self._dss
        for _ in each(dss.RegControls):
            dss.RegControls.Reset()
        for _ in each(dss.CapControls):
            dss.CapControls.Reset()  # which may close the terminal of a bank that is off
            name = dss.CapControls.Capacitor()
            if name in self.capacitors and not self._steps_on(name):
                self.switch(name, 0)


class ControlRounds:
    """The controls' turns within one interval. Between two turns, the caller solves."""

    def __init__(self, dss: Context, positions: Positions) -> None:
        self._dss, self._positions, self._round = dss, positions, 0
        self._place = self._where()
        self._visits = Counter([self._place])
        self.is_hunting = False
        self.reversed: set[str] = set()  # the RegControls that have changed their direction

    def act(self) -> bool:
        """Let the most urgent controls act on the solution. Return whether any wanted to."""
        solution = self._dss.Solution
        self._round += 1
        solution.ControlIterations(self._round)
        solution.SampleControlDevices()
        if not self._dss.CtrlQueue.QueueSize():
            return False
        booked = set(_reversals(self._dss).values())
        solution.DoControlActions()
        self.reversed ^= booked - set(_reversals(self._dss).values())
        if (place := self._where()) != self._place:
            self._place = place
            self._visits[place] += 1
            self.is_hunting = self._visits[place] == HUNTING_VISITS
        if self.is_hunting:
            self._positions.cancel_moves()
        return True

    def _where(self) -> bytes:
        return np.rint(self._positions.read() / RESOLUTION).tobytes()


def _bookings(dss: Context) -> list[tuple[int, str, str]]:
    """Return the handle, action code and control of each booking."""
    rows = [booking.split(",", 5) for booking in dss.CtrlQueue.Queue()[1:]]
    return [(int(row[0]), row[3].strip(), row[5].strip()) for row in rows]


def _reversals(dss: Context) -> dict[int, str]:
    """Return the RegControls that have booked a reversal, by its handle."""
    regulators = dss.RegControls.AllNames()
    return {
        at: name for at, code, name in _bookings(dss) if code == _REVERSAL and name in regulators
    }
