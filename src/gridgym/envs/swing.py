"""The fault-damping envs."""

from gridgym.envs.single import GridEnv
from gridgym.envs.vector import GridVectorEnv
from gridgym.tasks.swing.family import FAULT
from gridgym.tasks.swing.model import SwingModel


class FaultEnv(GridEnv):
    """Keep classical machines in step through a bolted fault, and damp their swings after it.

    After Mahapatra, Fan, Li, Huang and Huang, "Physics Informed Reinforcement Learning for Power
    Grid Control using Augmented Random Search". docs/fault-damping.md has the details.

    ## Observation

    Each machine's δ − δ₀ in rad, then each machine's Δω / ω_n, as float32. Angles are taken from
    the infinite bus or the centre of inertia, and speeds from synchronous speed. `history` stacks
    that many of these in one flat array, the oldest first.

    ## Action

    One number per machine from −1 to 1, linear onto P_m from 0 to 4/3 of its power before the
    fault, so that 0.5 holds it. Actions count from the first step that begins after the onset.

    ## Reward

    −‖s − s_eq‖ / √machines + 0.1 ζ, where s is the observed state, s_eq the equilibrium after the
    fault and ζ the damping ratio. Losing synchronism costs the worst possible reward for every
    step that is left. `info` holds `physics_residual`, `p_m_pu`, `p_e_pu`, `damping_ratio`,
    `fault_on`, `out_of_step`, `extreme_frequency_hz` and `cost`, which is 1 at loss of synchronism
    and while any machine's frequency is off by more than 5 %.

    ## Start

    At rest, with a fault of random duration to come, on a network at a random bus. The options of
    `reset` pin any parameter: `fault_cycles`, `inertia`, `damping`, `reactance`, `loading`, and on
    a network `fault_bus` and `trip_line`.

    ## End

    Terminated when the angles spread over 180°, and truncated after `duration_s`.

    ## Arguments

    - `case`: "smib", "wscc9" or "ieee39".
    - `history` (1): how many observations to stack.
    - `reward` ("default"): "paper" takes the mean of all states so far for s.
    - `dt_s` (0.1), `duration_s` (10), `fault_onset_s` (0.5): the clock.
    - `damping_pu` (0): the nominal D, in pu of torque per pu of speed.
    - `inertia_s` (3.5), `frequency_hz` (60), `p_m_pu` (0.9), `p_peak_pu` (1.351) and
      `p_peak_after_pu` (unchanged): the SMIB case, by default Kundur's Example 13.1.
    - `randomization` (None): "Machines", or a dict of ranges.
    - `render_mode` (None): "human" or "rgb_array".
    """

    family = FAULT
    nominal_model: SwingModel


class FaultVectorEnv(GridVectorEnv):
    """A batch of `FaultEnv`, which describes the observation, action, reward, start and end.

    ## Arguments

    Those of `FaultEnv`, and `num_envs`, `autoreset_mode`, `threads` and `max_episode_steps`.
    """

    family = FAULT
    nominal_model: SwingModel
