"""The family of frequency tasks."""

from gridgym.core.family import Family, Metric

FREQUENCY = Family(
    task="gridgym.tasks.frequency.task:FrequencyTask",
    measure="gridgym.tasks.frequency.metrics:measure",
    baselines="gridgym.baselines.frequency:BASELINES",
    scene="gridgym.tasks.stability.scene:StabilityScene",
    plot="gridgym.tasks.stability.scene:draw_runs",
    metrics={
        "secure": Metric("Secure", 3, higher_is_better=True, is_share=True),
        "above_shedding": Metric("Above shedding", 3, higher_is_better=True, is_share=True),
        "nadir_hz": Metric("Nadir, Hz", 3, higher_is_better=True),
        "rocof_hz_s": Metric("RoCoF, Hz/s", 3),
        "energy_mwh": Metric("Energy, MWh", 3),
    },
    headline="return",
    conditions=("none",),
)
