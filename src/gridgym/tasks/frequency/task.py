"""The frequency task, as the runner sees it."""

from gridgym.tasks.frequency.model import FrequencyConfig, FrequencyModel
from gridgym.tasks.stability.task import StabilityTask


class FrequencyTask(StabilityTask):
    """Keep the frequency above load shedding, for the least energy."""

    config_type = FrequencyConfig
    flag_name = "below_shedding"

    def __init__(self, config: FrequencyConfig, rows: int, threads: int) -> None:
        super().__init__(FrequencyModel(config), rows, threads)
