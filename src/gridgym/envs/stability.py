"""The damping and frequency envs, on detailed machines."""

from gridgym.envs.single import GridEnv
from gridgym.envs.vector import GridVectorEnv
from gridgym.tasks.damping.family import DAMPING
from gridgym.tasks.damping.model import DampingModel
from gridgym.tasks.frequency.family import FREQUENCY
from gridgym.tasks.frequency.model import FrequencyModel


class DampingEnv(GridEnv):
    """Damp the swings after a fault, through the exciters. docs/stability.md has the details.

    ## Observation

    Each machine's speed in Hz, then its electrical power and its terminal voltage in per unit, all
    as changes from rest. They are noisy, and 50 to 150 ms late.

    ## Action

    One number per exciter from −1 to 1, which adds ±0.1 pu to its reference.

    ## Reward

    Minus the integral of the swing between the machines, of voltage out of band, and of effort.

    ## End

    Terminated at loss of synchronism or a frequency outside ±5 %, and truncated after `duration_s`.

    ## Arguments

    - `raw`, `dyr`: the files of a PSS/E case; or `case`: "two_area" or "ieee39".
    - `ignore_models` (none): the names of models to leave out.
    - `machines` (all with an exciter): those to drive, as BUS_ID.
    - `events` (the case's own): those to draw from, out of `nominal_model.events`.
    - `history` (1): how many observations to stack, the oldest first.
    - `dt_s` (0.05), `duration_s` (10): the clock.
    - `randomization` (None): a dict of ranges, in place of those that are always drawn.
    - `render_mode` (None): "human" or "rgb_array".
    """

    family = DAMPING
    nominal_model: DampingModel


class DampingVectorEnv(GridVectorEnv):
    """A batch of `DampingEnv`, with the further arguments of `GridVectorEnv`."""

    family = DAMPING
    nominal_model: DampingModel


class FrequencyEnv(GridEnv):
    """Hold the frequency up with batteries, after a generator trips or the load steps.

    ## Observation

    At each battery, the frequency's deviation in Hz, then its slope in Hz/s, then the charge. They
    are 50 to 150 ms late, and the first two are noisy.

    ## Action

    One number per battery from −1 to 1: its power as a share of its rating, positive into the grid.

    ## Reward

    Minus the integral of the frequency's depth below `shedding_hz`, of power moved, and of effort.

    ## End

    As in `DampingEnv`.

    ## Arguments

    Those of `DampingEnv` but `machines`, with `dt_s` (0.1) and `duration_s` (20), and:

    - `batteries` (at the three largest loads): a list of dicts of `bus`, `mw` and `mwh`.
    - `shedding_hz` (from the case): where load shedding would begin.
    """

    family = FREQUENCY
    nominal_model: FrequencyModel


class FrequencyVectorEnv(GridVectorEnv):
    """A batch of `FrequencyEnv`, with the further arguments of `GridVectorEnv`."""

    family = FREQUENCY
    nominal_model: FrequencyModel
