"""Controllers for the fault envs."""

import numpy as np

from gridgym.baselines.base import Actions, Controller, Observations
from gridgym.baselines.swing.mpc import SwingMPC
from gridgym.core import validation
from gridgym.tasks.swing.model import SwingModel


class Hold(Controller):
    """No control: every machine keeps the mechanical power that it had before the fault."""

    model: SwingModel

    def act(self, observations: Observations) -> Actions:
        return np.tile(self.model.hold_action.astype(float), (len(observations), 1))


class Damping(Controller):
    """Each machine feeds back its own speed: P_m = P_m0 (1 − `gain` Δω / ω_n).

    For Kundur's machine that is P_m = 0.9 − 1.2 Δω / ω_n. A light machine gets no more gain than
    would stop its free rotor in one step, because sampled feedback beyond that overshoots.
    """

    model: SwingModel

    def __init__(self, model: SwingModel, gain: float = 4 / 3) -> None:
        super().__init__(model)
        wanted_pu = validation.number("gain", gain, at_least=0) * model.p_m_pu
        deadbeat_pu = model.inertia * model.omega_n_rad_s / model.dt_s
        self._slope = np.minimum(wanted_pu, deadbeat_pu) / model.power_per_action

    def act(self, observations: Observations) -> Actions:
        speed = self.model.latest(observations)[:, len(self._slope) :]
        return np.asarray(self.model.hold_action - self._slope * speed)


BASELINES: dict[str, type[Controller]] = {"hold": Hold, "damping": Damping, "mpc": SwingMPC}
