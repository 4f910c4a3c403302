"""The damping task, as the runner sees it."""

from gridgym.tasks.damping.model import DampingConfig, DampingModel
from gridgym.tasks.stability.task import StabilityTask


class DampingTask(StabilityTask):
    """Damp the swings after a fault, with the voltages in band."""

    config_type = DampingConfig
    flag_name = "fault_on"

    def __init__(self, config: DampingConfig, rows: int, threads: int) -> None:
        super().__init__(DampingModel(config), rows, threads)
