"""The family of damping tasks."""

from gridgym.core.family import Family, Metric

DAMPING = Family(
    task="gridgym.tasks.damping.task:DampingTask",
    measure="gridgym.tasks.damping.metrics:measure",
    baselines="gridgym.baselines.damping:BASELINES",
    scene="gridgym.tasks.stability.scene:StabilityScene",
    plot="gridgym.tasks.stability.scene:draw_runs",
    metrics={
        "secure": Metric("Secure", 3, higher_is_better=True, is_share=True),
        "settling_time_s": Metric("Settling, s", 2),
        "swing_hz_s": Metric("Swing, Hz s", 3),
        "control_effort": Metric("Effort, s", 3),
    },
    headline="return",
    conditions=("none",),
)
