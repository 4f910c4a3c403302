"""Local stabilisers, tuned by phase compensation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridgym.baselines.base import Actions, Observations
from gridgym.baselines.tuning import Tuned
from gridgym.core.arrays import Floats
from gridgym.dynamics.linear import linearise
from gridgym.tasks.damping.model import DampingModel
from gridgym.tasks.stability.model import NOMINAL_DELAY_S

_FREQUENCIES_HZ = np.array([0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8])
_LEAD_LAG_S = 0.1


class PSS(Tuned):
    """A stabiliser on each machine, fed by that machine's own speed and power.

    Each input passes a washout and a lead. Their four gains are fitted so that, from 0.3 Hz to
    `top_hz`, they make up for the lag of the exciter, the field and the nominal delay: the torque
    that results is then in phase with the speed (Larsen and Swann, 1981).

    Settings: `gain`, in actions per Hz; `lead_deg`, beyond that compensation; `top_hz`;
    `washout_s`; and `smoothing`, which trades the fit for smaller gains.
    """

    model: DampingModel
    choices = {  # noqa: RUF012
        "gain": (0.5, 1, 1.5, 2, 3, 4, 6, 9, 14),
        "lead_deg": (-60, -45, -30, -15, 0, 15, 30, 45, 60),
        "smoothing": (0.001, 0.01, 0.03, 0.1, 0.3),
        "top_hz": (0.8, 1.25, 1.8),
        "washout_s": (0.5, 1.5, 5),
    }

    def _study(self) -> None:
        """Find each exciter's lag: from its signal to the torque, with every rotor held."""
        model = self.model
        linear = linearise(model.case, model.action_names)
        self._own = own = [linear.names.index(name) for name in model.action_names]
        rest = np.setdiff1d(range(len(linear.a)), linear.angles + linear.slips)
        a, b, c = linear.a[np.ix_(rest, rest)], linear.b[rest], linear.powers[own][:, rest]
        self._s = 2j * np.pi * _FREQUENCIES_HZ
        responses = [np.diag(c @ np.linalg.solve(s * np.eye(len(a)) - a, b)) for s in self._s]
        self._exciter_rad = np.angle(responses).T  # (machines, frequencies)
        # A swing of the speed comes with one of the power: ΔP = −M s Δω.
        self._inertias = 2 * model.inertias_s[own] / model.power_bases_pu[own] / model.frequency_hz

    def _design(self, settings: Mapping[str, float]) -> None:
        dt_s, kept = self.model.dt_s, max(settings["top_hz"], 0.5) >= _FREQUENCIES_HZ
        self._memories = np.exp(-dt_s / np.array([settings["washout_s"], _LEAD_LAG_S]))
        s = self._s[kept]
        back = np.exp(-s * dt_s)
        washout, lead = ((1 - back) / (1 - memory * back) for memory in self._memories)
        power = -s / (2 * np.pi)  # scaled so as to weigh like the speed at 1 Hz
        paths = washout * np.array([s**0, lead, power, power * lead])
        basis = np.hstack([paths.real, paths.imag])

        late_rad = s.imag * (NOMINAL_DELAY_S + dt_s / 2) + np.radians(settings["lead_deg"])
        wanted = settings["gain"] * np.exp(1j * (late_rad - self._exciter_rad[:, kept]))
        normal = basis @ basis.T + settings["smoothing"] * len(s) * np.eye(len(basis))
        gains = np.linalg.solve(normal, basis @ np.hstack([wanted.real, wanted.imag]).T)
        gains[2:] /= 2 * np.pi * self._inertias
        self._gains = gains.reshape(2, 2, 1, -1)  # (input, filter, rows, machines)

    def reset(self, parameters: Mapping[str, Any] | None = None) -> None:
        self._smoothed: list[Floats | float] = [0.0, 0.0]

    def act(self, observations: Observations) -> Actions:
        quantities = ("speed_hz", "power_pu")
        signals = np.array([self.model.read(observations, q)[:, self._own] for q in quantities])
        actions = np.zeros(signals.shape[1:])
        for stage, memory in enumerate(self._memories):
            signals = signals - self._smoothed[stage]
            self._smoothed[stage] = self._smoothed[stage] + (1 - memory) * signals
            actions += (self._gains[:, stage] * signals).sum(axis=0)
        return actions
