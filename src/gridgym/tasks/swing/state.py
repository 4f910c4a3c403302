"""What the kernels of the fault task read and keep, beside the machines themselves."""

from typing import NamedTuple, Self

from gridgym.core import lanes
from gridgym.core.arrays import Floats

# The rows of `Batch.info`: these, then a run of one per machine for each of `PER_MACHINE`.
COST, DAMPING_RATIO, OUT_OF_STEP, EXTREME_FREQUENCY, FIRST_PER_MACHINE = range(5)
PER_MACHINE = RESIDUAL, P_M, P_E = range(3)


class Rules(NamedTuple):
    """The constants of an env."""

    inertia: Floats  # (machines,) nominal
    unit_damping: Floats  # (machines,)
    centre_weights: Floats  # (machines,)
    infinite_bus: bool
    frequency_hz: float
    omega_n_rad_s: float
    dt_s: float
    fault_onset_s: float
    first_control_step: int
    horizon: int
    speed_limit: float
    worst_reward: float  # of any step that keeps synchronism
    rewards_the_mean: bool


class Episodes(NamedTuple):
    """Each row's equilibria, and what its reward remembers."""

    rest_power: Floats  # (blocks, machines, LANES) P_m before the fault
    rest_angle: Floats  # δ₀
    target_angle: Floats  # the equilibrium after the fault
    target_phasor: Floats  # (blocks, machines, 2, LANES)
    springs: Floats  # (blocks, pairs of machines, LANES) their stiffness at the target
    state_sum: Floats  # (blocks, 2 * machines, LANES) of the observations so far
    steps: Floats  # (blocks, LANES) taken so far
    cleared_s: Floats  # t_c; infinite until then
    cleared_energy: Floats  # E_c
    floor_ratio: Floats  # ζ while the energy is at its floor; negative while it is not
    # Scratch for one step:
    last_speed: Floats  # (blocks, machines, LANES)
    residual: Floats
    state: Floats  # (blocks, 2 * machines, LANES) the newest observation

    @classmethod
    def allocate(cls, blocks: int, machines: int) -> Self:
        return cls(
            rest_power=lanes.zeros(blocks, machines),
            rest_angle=lanes.zeros(blocks, machines),
            target_angle=lanes.zeros(blocks, machines),
            target_phasor=lanes.zeros(blocks, machines, 2),
            springs=lanes.zeros(blocks, machines * (machines - 1) // 2),
            state_sum=lanes.zeros(blocks, 2 * machines),
            steps=lanes.zeros(blocks),
            cleared_s=lanes.zeros(blocks),
            cleared_energy=lanes.zeros(blocks),
            floor_ratio=lanes.zeros(blocks),
            last_speed=lanes.zeros(blocks, machines),
            residual=lanes.zeros(blocks, machines),
            state=lanes.zeros(blocks, 2 * machines),
        )
