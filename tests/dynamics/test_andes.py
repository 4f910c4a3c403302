"""Against a running ANDES, where it has been installed by hand. It takes about ten minutes."""

import numpy as np
import pytest
from dynamics.cases import GENROU, as_andes_reads_it, controls, four_alike, stabiliser, write

from gridgym.dynamics import bundled_files, simulate
from gridgym.dynamics.models import catalogue

andes = pytest.importorskip("andes")


def assert_agrees(raw, dyr, folder, bus, duration_s, steps_per_s):
    options = [f"TDS.tf={duration_s}", f"TDS.tstep={1 / steps_per_s}", "TDS.tol=1e-7", "PQ.pq2z=0"]
    options += ["PFlow.tol=1e-10", "TDS.no_tqdm=1", "TDS.criteria=0", "TDS.max_iter=30"]
    system = andes.load(
        str(raw),
        addfile=str(dyr),
        setup=False,
        no_output=True,
        default_config=True,
        config_option=options,
    )
    system.add("Fault", {"bus": bus, "tf": 0.5, "tc": 0.6, "xf": 1e-4, "rf": 0})
    system.setup()
    assert system.PFlow.run()
    assert system.TDS.run()

    fault = {"kind": "fault", "at_s": 0.5, "bus": bus, "duration_s": 0.1}
    ours = simulate(*as_andes_reads_it(raw, dyr, folder), [fault], duration_s)
    times_s, states = np.asarray(system.dae.ts.t), system.dae.ts.x
    angle_deg = speed_pu = swing_pu = 0.0
    for model in (system.GENROU, system.GENCLS):
        for at, delta, omega in zip(model.bus.v, model.delta.a, model.omega.a, strict=True):
            angle, speed = (np.interp(ours.index, times_s, states[:, k]) for k in (delta, omega))
            angle_deg = max(angle_deg, np.degrees(abs(ours[f"angle_rad[{at}_1]"] - angle).max()))
            speed_pu = max(speed_pu, abs(ours[f"speed_pu[{at}_1]"] - speed).max())
            swing_pu = max(swing_pu, abs(speed - 1).max())
    print(f"{angle_deg:.3f}°, {speed_pu / swing_pu:.2%} of the speed's swing")
    assert angle_deg < 0.5
    assert speed_pu < 0.02 * swing_pu


@pytest.mark.parametrize(
    ("exciter", "governor", "signal"),
    [
        ("IEEET1", "IEEEG1", None),
        ("IEEEX1", "IEESGO", None),
        ("EXDC2", "TGOV1", None),
        ("EXST1", "GAST", (1, 10)),
        ("SEXS", "TGOV1", (3, -0.2)),
    ],
)
def test_models_on_the_two_area_grid(exciter, governor, signal, tmp_path, monkeypatch):
    # ANDES multiplies EXDC2's output by the speed, which the IEEE's type DC2 does not.
    exdc2 = catalogue()["EXDC2"]
    by_speed = exdc2._replace(draw=lambda unit, *given: (1 + unit.slip) * exdc2.draw(unit, *given))
    monkeypatch.setitem(catalogue(), "EXDC2", by_speed)
    records = [GENROU, *controls(exciter, governor), *([stabiliser(*signal)] if signal else [])]
    assert_agrees(*write(tmp_path, dyr=four_alike(*records)), tmp_path, 8, 5, 600)


def test_the_ieee39_fault_at_a_short_step(tmp_path):
    assert_agrees(*bundled_files("ieee39"), tmp_path, 16, 10, 6000)
