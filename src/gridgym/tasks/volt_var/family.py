"""The Volt-VAR family."""

from gridgym.core.family import Family, Metric

VOLT_VAR = Family(
    task="gridgym.tasks.volt_var.task:VoltVarTask",
    measure="gridgym.tasks.volt_var.metrics:measure",
    baselines="gridgym.baselines.volt_var:BASELINES",
    scene="gridgym.tasks.volt_var.scene:FeederScene",
    plot="gridgym.tasks.volt_var.plot:draw_day",
    probe="gridgym.tasks.volt_var.plot:read_interval",
    safety="gridgym.baselines.volt_var.projection:Projector",
    metrics={
        "violations": Metric("Violations", 1),
        "cost": Metric("Cost, pu", 4),
        "loss_kw": Metric("Loss, kW", 2),
        "failed": Metric("Failed", 3, is_share=True, is_rare=True),
    },
    headline="violations",
    gap_metric=("loss_kw", "Loss over oracle"),
    conditions=("none", "SolarLoad", "Grid", "Both"),
)
